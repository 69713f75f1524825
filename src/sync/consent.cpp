#include "sync/consent.h"

#include "spec/publisher.h"
#include "wheel/startup.h"

namespace provision {
namespace {

/// Gathers the files that lack consent, so that one error names them all.
class Unconsented {
 public:
  explicit Unconsented(const SyncServices& services) : allowed_(services.allowed_pth) {
    append(allowed_, services.session.settings.allowed_pth);
  }

  void add(const LockedPackage& package, Strings files) {
    std::erase_if(
        files, [&](const std::string& file) { return has_consent(allowed_, package.name, file); });
    if (files.empty()) return;
    lines_.push_back(describe_new_startup_files(package.name, package.version, files));
    for (const std::string& file : files)
      options_.push_back("--allow-pth " + shell_quote(fmt::format("{}/{}", package.name, file)));
  }

  void refuse() const {
    if (lines_.empty()) return;
    throw Error(Code::integrity,
                fmt::format("an upgrade needs your consent, and is not installed\n\n{}",
                            indent(join(lines_, "\n"))),
                fmt::format("that is how a hijacked release steals credentials; if you trust this "
                            "one, add {}",
                            join(options_, " ")));
  }

 private:
  Strings allowed_;
  Strings lines_;
  Strings options_;
};

/// The user's own code needs no consent.
bool is_foreign_arrival(const Plan::Item& item) {
  return item.action == Plan::Action::install &&
         item.package->kind != LockedPackage::Kind::editable;
}

Strings installed_startup_files(const Distribution& distribution) {
  Members files;
  for (const FileEntry& file : distribution.recorded_files()) {
    if (may_run_at_startup(file.path))
      files[file.path] = read_if_present(distribution.locate(file.path)).value_or("");
  }
  return startup_files_among(files);
}

Strings upgraded_by(const SyncPlan& plan) {
  Strings moved;
  for (const Plan::Item& item : plan.packages.items) {
    if (is_foreign_arrival(item) && item.present != nullptr) moved.push_back(item.package->name);
  }
  return plan.row.with_new_needs(moved, [&](const std::string& name) {
    return find_named(plan.inventory.distributions, name) == nullptr;
  });
}

void warn_of_publisher(const LockedPackage& package, const Distribution& present,
                       Reporter& reporter) {
  const Json source = parse_json(present.info_file("direct_url.json"));
  const std::string url = text_of(source, "url");
  if (!package.pinned() || has(dump_json(source), package.sha256)) return;
  // Another tool may have taken this very wheel from a page of links, and recorded nothing.
  if (url.empty() && !present.is_ours()) return;
  const std::string text = change_of_publisher(
      package.name, url.empty() ? Origin() : Origin::at_url(url), package.origin);
  if (!text.empty()) reporter.warn(text);
}

}  // namespace

void vet_plan(const SyncServices& services, const SyncPlan& plan) {
  Unconsented unconsented(services);
  for (const Plan::Item& item : plan.packages.items) {
    if (!is_foreign_arrival(item)) continue;
    unconsented.add(*item.package, item.package->new_pth);
    if (item.present != nullptr)
      warn_of_publisher(*item.package, *item.present, services.session.reporter);
  }
  unconsented.refuse();
}

void vet_wheels(const SyncServices& services, const SyncPlan& plan,
                const std::map<std::string, CachedWheel>& wheels) {
  Unconsented unconsented(services);
  const Strings upgraded = upgraded_by(plan);
  const bool is_scratch = plan.options.flush == CommitOptions::Flush::never;
  for (const Plan::Item& item : plan.packages.items) {
    if (!is_foreign_arrival(item)) continue;
    const LockedPackage& package = *item.package;
    const Strings files = unfamiliar_startup_files(
        package.name, package.version, wheels.at(package.name).members(may_run_at_startup));
    if (files.empty()) continue;
    if (item.present != nullptr) {
      unconsented.add(package, new_startup_files(installed_startup_files(*item.present), files));
    } else if (includes(upgraded, package.name)) {
      unconsented.add(package, files);
    } else if (!is_scratch) {
      services.session.reporter.note(
          describe_new_startup_files(package.name, package.version, files));
    }
  }
  unconsented.refuse();
}

}  // namespace provision
