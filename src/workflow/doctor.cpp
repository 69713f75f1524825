#include "workflow/doctor.h"

#include "spec/packages.h"
#include "sync/commit.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

/// The installed package whose code a wheel would replace with its own; empty if there is none.
std::string victim_of(const CachedWheel& wheel, const std::vector<const Distribution*>& staying) {
  std::map<std::string, std::string> code;
  for (const FileEntry& file : wheel.contents.files) {
    if (!module_name_of(file.path).empty() && !is_stray_module(before(file.path, "/")))
      code[std::string(Placement::of(file.path).path)] = file.sha256;
  }
  for (const Distribution* distribution : staying) {
    for (const FileEntry& file : distribution->recorded_files()) {
      const auto found = code.find(file.path);
      if (found != code.end() && found->second != file.sha256) return distribution->name;
    }
  }
  return "";
}

/// Takes a new package out of the repair if another stands in for it, as opencv-python-headless
/// does for opencv-python. Only its wheel shows that. Returns whether there was one.
bool drop_a_rival(Repair& repair, const SyncPlan& plan, const Arrivals& arrivals) {
  std::vector<LockedPackage>& packages = repair.row.packages;
  for (auto package = packages.begin(); package != packages.end(); ++package) {
    if (find_named(plan.inventory.distributions, package->name) != nullptr) continue;
    const std::string victim = victim_of(arrivals.wheels.at(package->name), plan.staying());
    if (victim.empty()) continue;
    repair.unsolved.push_back(
        fmt::format("{} is left out, since it would overwrite files of {}", package->name, victim));
    repair.steps.erase(repair.steps.begin() + (package - packages.begin()));
    packages.erase(package);
    return true;
  }
  return false;
}

/// With whole addresses. A manifest that cannot be read does not stop a repair.
std::vector<SourceSpec> sources_in(const Location& manifest, Session& session) {
  std::vector<SourceSpec> specs;
  try {
    for (const Source& source : declared_sources(Project::load_or_empty(manifest, session.http),
                                                 session.http.credentials()))
      specs.push_back(source);
  } catch (const Error& error) {
    session.reporter.warn(
        fmt::format("the sources of {} are left out: {}", manifest.name, error.headline()));
  }
  return specs;
}

}  // namespace

Fixed fix(Session& session, const Examination& examination, const FixOptions& options) {
  const Environment& environment = examination.environment;
  if (environment.python.executable.empty()) return {};
  const Project no_project{
      .location = {Url::of_path(environment.prefix.string()), "the repair", current_folder()},
      .manifest = {.name = "the repair",
                   .glibc = examination.host.glibc,
                   .sources = sources_in(options.manifest, session)}};
  Workspace workspace(session, no_project);
  const LockServices locking = workspace.sources.lock_services();
  FinderOptions finding = options.finder;
  // The repair is solved as a whole, with what is installed.
  finding.tries_locks = false;
  Finder finder(session, workspace.project, locking, finding);
  Fixed fixed{Repair::plan(examination, workspace.project, locking, finder)};
  const LockedRow& row = fixed.repair.row;
  if (row.packages.empty()) return fixed;

  const Destination destination(session, environment);
  if (!options.break_system_packages) destination.require_unmanaged();
  require_writable(environment.purelib);
  if (!options.agrees(fixed.repair)) return fixed;

  // What comes in must work. What was wrong with a torch that stays is not this change's fault.
  InstallOptions install{
      .reinstall = true, .check = {.skipped = options.finder.skipped}, .partial = true};
  if (find_named(row.packages, "torch") == nullptr) install.check.skipped.emplace_back("torch");
  for (const LockedPackage& package : row.packages) install.check.required.push_back(package.name);
  const SyncServices services = workspace.sources.sync_services();
  while (!fixed.done && !row.packages.empty()) {
    SyncPlan plan(services, environment, row, install);
    Checked checked = fetch_and_check(services, plan, examination.host);
    if (drop_a_rival(fixed.repair, plan, checked.arrivals)) continue;
    commit(session, plan, std::move(checked));
    fixed.done = true;
  }
  return fixed;
}

}  // namespace provision
