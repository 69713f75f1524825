#include "workflow/run.h"

#include "install/inventory.h"
#include "rows/alternatives.h"
#include "workflow/apply.h"

namespace provision {
namespace {

/// The packages in which the environment differs from the row, by its receipts alone.
Strings unlike_the_row(const LockedRow& row, const Environment& environment) {
  std::map<std::string, Receipt> receipts = Receipt::headers_in(environment);
  const std::vector<Distribution> installed = list_distributions(environment.visible_sites());
  Strings names;
  for (const LockedPackage& package : row.packages) {
    const auto receipt = receipts.extract(package.name);
    const Distribution* present = find_named(installed, package.name);
    const bool is_hosts = row.host_torch && !receipt && present != nullptr;
    const bool is_right =
        receipt && present != nullptr && present->info == receipt.mapped().dist_info &&
        (package.kind != LockedPackage::Kind::wheel || receipt.mapped().identity == package.sha256);
    if (!is_right && !is_hosts) names.push_back(package.name);
  }
  for (const auto& [name, receipt] : receipts) {
    if (!receipt.adopted && find_named(installed, name) != nullptr) names.push_back(name);
  }
  return names;
}

/// Empty if it is not behind.
std::string why_behind(Session& session, Project& project, const Environment& environment,
                       const State& state) {
  const std::string& manifest = project.manifest.name;
  const std::vector<Candidate> candidates =
      project.is_sealed_bundle()
          ? frozen_candidates(project)
          : with_alternatives(
                candidates_of(session, project, project.manifest, environment.python.version));
  const auto found = std::ranges::find_if(
      candidates, [&](const Candidate& candidate) { return candidate.row.name == state.row; });
  if (found == candidates.end() || found->locked == nullptr)
    return fmt::format("{} has changed since it was applied", manifest);
  const Strings names = unlike_the_row(
      found->locked->with_groups(state.groups, state.projects).for_gpus(state.gpus), environment);
  if (names.empty()) return "";
  return fmt::format("the environment differs from {} in {}", project.location.lock_name(),
                     join_some(names, 3));
}

/// Those of the manifest as it is now.
Variables check_against_manifest(Session& session, const Location& location,
                                 const Environment& environment, const State& state) {
  Project project = Project::load(location, session.http);
  project.warns_of_lines = false;
  project.may_lack_editables = state.projects != OwnProjects::editable;
  const Manifest& manifest = project.manifest;
  if (state.row.empty()) {
    session.reporter.warn(fmt::format("{} has not been applied to {}; run `provision apply`",
                                      manifest.name, environment.prefix.string()));
    return manifest.variables;
  }
  // Only the network could tell whether such a file has changed.
  if (std::ranges::none_of(manifest.requires_files, looks_like_url)) {
    if (const std::string why = why_behind(session, project, environment, state); !why.empty())
      session.reporter.warn(why + "; run `provision apply`");
  }
  const LockedRow* row = find_named(project.lock.rows, state.row);
  return row == nullptr ? manifest.variables : row->variables_in(manifest);
}

}  // namespace

Environment environment_to_run_in(Session& session, const Location& location) {
  Destination destination(session, location, Destination::Access::read, preference_at(location));
  mend_after_crash(session, location, destination);
  Environment environment = destination.require(Code::usage);
  // A user to whom the state is closed can still run programs there.
  if (is_allowed(environment.state(), Use::see) && !is_allowed(environment.state(), Use::run))
    return environment;
  try {
    const State state = State::of(environment);
    environment.variables = state.variables;
    // The lock is written only after the test.
    if (!location.is_remote() && path_exists(location.path()) && !destination.is_under_test())
      environment =
          environment.with_stated(check_against_manifest(session, location, environment, state));
  } catch (const Error& error) {
    session.reporter.warn(fmt::format(
        "the environment is used as it is, since it cannot be compared with the manifest: {}",
        error.what()));
  }
  return environment;
}

}  // namespace provision
