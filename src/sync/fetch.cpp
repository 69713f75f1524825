#include "sync/fetch.h"

#include "check/gathered_check.h"
#include "spec/packages.h"
#include "sync/consent.h"
#include "util/json.h"

namespace provision {
namespace {

/// The text of direct_url.json; empty for an index package.
std::string direct_url(const LockedPackage& package, const Location& location) {
  const bool is_archive = package.kind == LockedPackage::Kind::archive;
  if (package.origin.is_index() && !is_archive) return "";
  Json origin{{"url", package.origin.url()}};
  if (package.origin.is_path()) origin["url"] = location.resolve(package.origin.path()).stored();
  // So that no tool looks for a package of its name on PyPI.
  if (is_archive)
    origin["url"] =
        fmt::format("{}/{}/{}", nvidia_archives_url, package.origin.index().folder, package.file);
  if (package.kind == LockedPackage::Kind::editable) {
    origin["url"] = Url::of_path(location.local_path(package.origin.path()).string()).str();
    origin["dir_info"] = package.is_copied ? Json::object() : Json{{"editable", true}};
  } else if (package.kind == LockedPackage::Kind::git) {
    origin["vcs_info"] = {{"vcs", "git"}, {"commit_id", package.commit}};
    if (!package.revision.empty()) origin["vcs_info"]["requested_revision"] = package.revision;
  } else {
    origin["archive_info"] = {{"hash", "sha256=" + package.sha256},
                              {"hashes", {{"sha256", package.sha256}}}};
  }
  if (!package.subdirectory.empty()) origin["subdirectory"] = package.subdirectory;
  return dump_json(origin, -1);
}

void fetch_wheels(const SyncServices& services, const SyncPlan& plan,
                  const std::vector<const LockedPackage*>& packages,
                  std::map<std::string, CachedWheel>& wheels, Precompiler& precompiler) {
  Store& store = services.session.store;
  // Whoever reinstalls suspects the files, and an edit through a hard link can keep size and time.
  const Comparison comparison =
      plan.options.reinstall ? Comparison::hashes : plan.options.comparison;

  std::vector<FetchRequest> requests;
  for (const LockedPackage* package : packages) {
    if (package->kind != LockedPackage::Kind::wheel || wheels.contains(package->name)) continue;
    requests.push_back(services.index_client.request_for(*package));
    // Modules are compiled while NVIDIA's libraries, which have none, still arrive.
    requests.back().is_urgent =
        plan.options.bytecode != Bytecode::none && !is_cuda_package(package->name);
  }
  std::vector<CachedWheel> fetched = store.wheels(
      requests, comparison, [&](const FetchRequest& request, const CachedWheel& wheel) {
        precompiler.offer(request.name, wheel);
      });
  for (size_t i = 0; i < requests.size(); ++i) wheels[requests[i].name] = std::move(fetched[i]);

  // Builds come last, and one at a time, since they may need the wheels above.
  for (const LockedPackage* package : packages) {
    if (wheels.contains(package->name)) continue;
    services.session.reporter.set_phase("Building");
    wheels[package->name] = store.wheel(services.built_wheel(*package, plan.row), comparison);
    precompiler.offer(package->name, wheels[package->name]);
  }
}

Layout lay_out(const SyncServices& services, const SyncPlan& plan, const LockedPackage& package,
               const CachedWheel& wheel) {
  if (const std::string actual = wheel.metadata().name; actual != package.name) {
    throw Error(Code::integrity,
                fmt::format("{} is locked as {}, and holds the package {}",
                            package.file.empty() ? package.origin.address() : package.file,
                            package.name, actual),
                "run `provision lock --upgrade`");
  }
  if (wheel.contents.wrong_record_hashes > 0) {
    services.session.reporter.warn(
        fmt::format("the RECORD in {} has wrong hashes for {}; the wheel's own SHA256 is right, "
                    "and a true RECORD is written",
                    package.name, counted(wheel.contents.wrong_record_hashes, "file")));
  }
  // A path of this machine means nothing in an image.
  const bool has_origin = !plan.environment.root.is_image() || !package.origin.is_path();
  Layout layout =
      Layout::of(wheel, package.name, has_origin ? direct_url(package, services.location) : "",
                 plan.environment);
  layout.precedence = plan.row.precedence_of(package);
  // A fuller build that cannot load here, as OpenCV's without libGL, gives way to a poorer one.
  const Edition rank = Edition::of(package.name);
  const auto is_poorer = [&](const LockedPackage& other) {
    return rank.holds(Edition::of(other.name));
  };
  if (layout.precedence == rank.rank && rank.rank > 1 &&
      std::ranges::any_of(plan.row.packages, is_poorer) &&
      lacks_system_library(wheel, services.session.store, plan.environment))
    layout.precedence = 0;
  return layout;
}

void fetch_and_lay_out(const SyncServices& services, const SyncPlan& plan, Arrivals& arrivals,
                       Precompiler& precompiler) {
  std::vector<const LockedPackage*> packages;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.arrives()) packages.push_back(item.package);
  }
  fetch_wheels(services, plan, packages, arrivals.wheels, precompiler);
  arrivals.layouts.assign(packages.size(), {});
  parallel_for(packages.size(), services.session.threads, [&](size_t i) {
    arrivals.layouts[i] =
        lay_out(services, plan, *packages[i], arrivals.wheels.at(packages[i]->name));
  });
  arrivals.ownership.emplace(plan.environment, plan.staying(), plan.leaving());
}

/// Has these packages installed again. False if the row has none of them to install.
bool reinstall(const Strings& names, Plan& packages) {
  bool any = false;
  for (Plan::Item& item : packages.items) {
    if (!includes(names, item.package->name) || item.action == Plan::Action::leave_alone) continue;
    if (!item.arrives()) item.action = Plan::Action::install;
    any = true;
  }
  return any;
}

}  // namespace

Arrivals fetch(const SyncServices& services, SyncPlan& plan, Precompiler& precompiler) {
  Arrivals arrivals;
  if (!plan.packages.changes_packages()) return arrivals;
  vet_plan(services, plan);
  // What is installed again may in turn share paths with still others.
  do {
    fetch_and_lay_out(services, plan, arrivals, precompiler);
  } while (reinstall(arrivals.ownership->disturbed(arrivals.layouts), plan.packages));
  vet_wheels(services, plan, arrivals.wheels);

  Reporter& reporter = services.session.reporter;
  for (const std::string& warning : arrivals.ownership->settle(arrivals.layouts))
    reporter.warn(warning);
  reporter.debug("Fetched");
  return arrivals;
}

}  // namespace provision
