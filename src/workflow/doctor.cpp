#include "workflow/doctor.h"

#include "spec/packages.h"
#include "sync/commit.h"
#include "util/interrupt.h"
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

/// Whether a wheel has the name and version of what is installed, and other code. Two builds of one
/// package have nearly all their Python files in common.
bool is_namesake(const CachedWheel& wheel, const Distribution& installed) {
  if (wheel.metadata().version != installed.version || installed.name == "torch" ||
      follows_torch(installed.name))
    return false;
  std::set<std::string> offered;
  for (const FileEntry& file : wheel.contents.files) offered.insert(file.sha256);
  size_t modules = 0;
  size_t in_common = 0;
  for (const FileEntry& file : installed.recorded_files()) {
    if (!file.path.ends_with(".py") || file.sha256.empty() || file.stamp.size == 0) continue;
    ++modules;
    in_common += offered.count(file.sha256);
  }
  return in_common * 2 < modules;
}

/// Why a package must be left out of a repair, which only its wheel shows; empty if it need not.
std::string reason_against(const LockedPackage& package, const CachedWheel& wheel,
                           const SyncPlan& plan, Store& store) {
  if (const Distribution* installed = find_named(plan.inventory.distributions, package.name)) {
    const auto is_poorer = [&](const Distribution* other) {
      return Edition::of(package.name).holds(Edition::of(other->name));
    };
    if (std::ranges::any_of(plan.staying(), is_poorer) &&
        lacks_system_library(wheel, store, plan.environment))
      return fmt::format("{} is left as it is, since it needs a library that this machine lacks",
                         package.name);
    if (package.origin.index() != IndexRef::pypi() || !is_namesake(wheel, *installed)) return "";
    return fmt::format(
        "PyPI's {} {} is another package than the one that is installed; name its "
        "index in a manifest, and give that as --manifest",
        package.name, package.version);
  }
  // Another may stand in for it, as opencv-python-headless does for opencv-python.
  const std::string victim = victim_of(wheel, plan.staying());
  if (victim.empty()) return "";
  return fmt::format("{} is left out, since it would overwrite files of {}", package.name, victim);
}

/// Takes one package out of the repair, if there is a reason against any. Returns whether there
/// was.
bool drop_one(Repair& repair, const SyncPlan& plan, const Arrivals& arrivals, Store& store) {
  std::vector<LockedPackage>& packages = repair.row.packages;
  for (auto package = packages.begin(); package != packages.end(); ++package) {
    const std::string reason =
        reason_against(*package, arrivals.wheels.at(package->name), plan, store);
    if (reason.empty()) continue;
    repair.unsolved.push_back(reason);
    repair.steps.erase(repair.steps.begin() + (package - packages.begin()));
    packages.erase(package);
    return true;
  }
  return false;
}

Location manifest_for(const Environment& environment, const FixOptions& options) {
  return options.manifest ? *options.manifest
                          : applied_manifest(environment, options.nearest_manifest);
}

/// A project that requires nothing, and takes packages from where the manifest's come from.
/// Fills in what the manifest has `stated` of versions.
Project project_of_repair(Session& session, const Examination& examination,
                          const Location& location, Requirements& stated) {
  Project project{.location = location,
                  .manifest = {.name = location.name, .glibc = examination.host.glibc}};
  try {
    Project own = Project::load_or_empty(location, session.http);
    own.warns_of_lines = false;
    own.read_inputs(session.http);
    stated = own.stated_versions({}, examination.key());
    project.named_indexes = own.named_indexes;
    project.manifest.indexes = own.manifest.indexes;
    project.manifest.cooling_off = own.manifest.cooling_off;
    project.manifest.allowed_pth = own.manifest.allowed_pth;
    for (const Source& source : declared_sources(own, session.http.credentials()))
      project.manifest.sources.push_back(source);
  } catch (const Error& error) {
    throw error.within("a repair needs the manifest's indexes");
  }
  return project;
}

}  // namespace

ImportTerms import_terms_for(Session& session, const Environment& environment,
                             const FixOptions& options) {
  try {
    const Location location = manifest_for(environment, options);
    if (location.is_remote()) return {};
    const Project project = Project::load_or_empty(location, session.http);
    const CheckSpec& check = project.manifest.check;
    ImportTerms terms{check.imports,
                      with_flavours(each_of(project.all_requirements(), &Requirement::name)),
                      with_flavours(check.skipped)};
    append(terms.required, each_of(project.manifest.pins, &Pin::name));
    for (const GpuLibrary& library : GpuLibrary::all()) {
      const auto states_it = [&](const Requirement& each) {
        return library.is_stated_by(each) || includes(library.cpu_packages, each.name);
      };
      if (std::ranges::any_of(project.all_requirements(), states_it))
        terms.stated_flavours.push_back(library.name);
    }
    return terms;
  } catch (const Error& error) {
    // `doctor` needs no manifest, and is where people turn when nothing else works.
    throw_if_interrupted();
    session.reporter.debug(error.what());
    return {};
  }
}

Fixed fix(Session& session, Destination& destination, const Examination& examination,
          const FixOptions& options) {
  const Environment& environment = examination.environment;
  if (environment.python.executable.empty()) return {};
  Requirements stated;
  Workspace workspace(
      session, project_of_repair(session, examination, manifest_for(environment, options), stated));
  FinderOptions finding = options.finder;
  // The repair is solved as a whole, with what is installed.
  finding.tries_locks = false;
  Finder finder = workspace.finder(finding);
  const SyncServices services = workspace.builder.sync_services();
  Fixed fixed{Repair::plan(examination, workspace.builder.lock_services(), services, finder,
                           options.finder.skipped, stated)};
  const LockedRow& row = fixed.repair.row;
  if (fixed.repair.steps.empty()) return fixed;

  if (!options.break_system_packages) destination.require_unmanaged();
  require_writable(environment.purelib);
  if (!options.agrees(fixed.repair)) return fixed;

  // What comes in must work. What was wrong with a torch that stays is not this change's fault.
  InstallOptions install{
      .reinstall = true,
      .check = {.skipped = options.finder.skipped},
      .partial = true,
      .removals = fixed.repair.removals,
      .sets_library_folders = fixed.repair.sets_library_folders,
      .sets_toolkit = fixed.repair.adds_toolkit || !environment.toolkit_home().empty()};
  if (fixed.repair.adds_toolkit) install.check.nvcc = Nvcc::always;
  if (find_named(row.packages, "torch") == nullptr) install.check.skipped.emplace_back("torch");
  for (const LockedPackage& package : row.packages) install.check.required.push_back(package.name);
  const size_t planned = row.packages.size();
  // Nothing is removed unless all that takes its place comes in.
  while (!fixed.done && !fixed.repair.steps.empty() &&
         (install.removals.empty() || row.packages.size() == planned)) {
    SyncPlan plan(services, environment, row, install);
    Prepared prepared = fetch_and_check(services, plan, examination.host);
    prepared.accept(session.reporter);
    if (drop_one(fixed.repair, plan, prepared.arrivals, session.store)) continue;
    commit(session, destination, plan, std::move(prepared));
    fixed.done = true;
  }
  if (!fixed.done) fixed.repair.steps.clear();
  return fixed;
}

}  // namespace provision
