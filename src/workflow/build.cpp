#include "workflow/build.h"

#include "binary/gpu_check.h"
#include "prebuilt/catalogue.h"
#include "project/manifest_editor.h"
#include "rows/alternatives.h"
#include "rows/rows.h"

namespace provision {
namespace {

/// The manifest as if the packages in `rebuilt` that do not suit the host had to be built. Their
/// builds still say which torch is wanted.
Manifest relaxed(const Manifest& manifest, const Host& host, const std::string& rebuilt) {
  Manifest result = with_placeholders(manifest);
  for (Pin& pin : result.pins) {
    if (pin.to_build || find_named(manifest.builds, pin.name) == nullptr) continue;
    const bool other_python =
        !host.fixed_python.empty() && !refines(host.fixed_python, pin.key.python);
    const bool other_gpu = kernel_fault(pin.key.gpu, "", host.gpu).has_value();
    if (pin.name != rebuilt && !other_python && !other_gpu) continue;
    pin = {.name = pin.name, .key = pin.key, .line = pin.line, .to_build = true};
    if (other_python) pin.key.python = {};
    if (!host.gpu.gpus.empty()) pin.key.gpu = {};
  }
  return result;
}

Row best_row(Workspace& workspace, const std::string& row, const std::string& rebuilt) {
  const Manifest& manifest = workspace.project.manifest;
  const Destination destination = workspace.destination(Destination::Access::read);
  const Host host = probe_host(workspace.session, destination);
  const RowSelector selector = RowSelector::of(workspace.session, workspace.project,
                                               relaxed(manifest, host, rebuilt), destination);
  return with_backend_for(host, selector.best(row).row);
}

const BuildSpec& spec_of(const Manifest& manifest, const std::string& package) {
  if (const BuildSpec* spec = find_named(manifest.builds, package)) return *spec;
  throw Error(Code::usage, fmt::format("{} has no [build.{}] table", manifest.name, package),
              fmt::format("add one, such as\n\n  [build.{0}]\n  source = \"{0}\"", package));
}

}  // namespace

void add_recipes(Workspace& workspace, const Strings& packages) {
  Manifest& manifest = workspace.project.manifest;
  std::vector<BuildSpec> recipes = Catalogue::built_in().recipes;
  for (const Requirement& required : manifest.requirements) {
    if (includes(packages, required.name) && required.url.empty())
      recipes.push_back({.name = required.name, .source = required.name});
  }
  for (BuildSpec recipe : recipes) {
    const std::string& name = recipe.name;
    const bool is_wanted = includes(packages, name) ||
                           (packages.empty() && find_named(manifest.pins, name) != nullptr);
    if (!is_wanted || find_named(manifest.builds, name) != nullptr) continue;
    // A recipe that builds the index's newest sdist keeps to the versions that are required.
    const Requirement* required = find_named(manifest.requirements, name);
    if (required != nullptr && recipe.source == name) recipe.source += required->specifier.str();
    manifest.builds.push_back(std::move(recipe));
  }
}

std::vector<MissingWheel> all_missing_wheels(Workspace& workspace, const std::string& row) {
  std::vector<Candidate> candidates = all_candidates(workspace.session, workspace.project,
                                                     with_placeholders(workspace.project.manifest));
  if (!row.empty()) candidates = rows_named(candidates, row);
  std::vector<MissingWheel> missing;
  for (const Candidate& candidate : candidates) {
    if (!candidate.row.is_complete()) continue;
    for (const std::string& package : candidate.row.to_build())
      missing.push_back({package, candidate.row});
  }
  return missing;
}

std::vector<MissingWheel> missing_on_this_host(Workspace& workspace, const std::string& row) {
  const Manifest& manifest = workspace.project.manifest;
  if (manifest.builds.empty()) return {};
  try {
    const Destination destination = workspace.destination(Destination::Access::read);
    if (workspace.selector(destination, RowsFrom::manifest).choose(row)) return {};
  } catch (const Error&) {
    // A row that is named may exist only once its wheels do.
    if (row.empty()) throw;
  }
  const Row best = best_row(workspace, row, "");
  std::vector<MissingWheel> missing;
  for (const std::string& package : best.to_build()) missing.push_back({package, best});
  return missing;
}

MissingWheel wheel_to_build(Workspace& workspace, const std::string& package,
                            const std::string& row) {
  const Manifest& manifest = workspace.project.manifest;
  spec_of(manifest, package);
  if (row.empty()) return {package, best_row(workspace, "", package)};
  // A named row is built for whether or not this machine could run it.
  const std::vector<Candidate> named = rows_named(
      all_candidates(workspace.session, workspace.project, with_placeholders(manifest)), row);
  if (named.size() > 1) throw names_several_rows(row, named.size(), named[0].row.name);
  return {package, named[0].row};
}

std::vector<Built> build_and_pin(Workspace& workspace, const MissingWheel& wheel) {
  require_writable(workspace.project.location.path().parent_path());
  if (workspace.session.settings.no_build)
    throw Error(Code::usage, "--no-build forbids building",
                "leave it out, and unset PROVISION_NO_BUILD");
  const Location& location = workspace.project.location;
  std::vector<Built> all;
  const auto pin = [&](const Built& built) {
    edit_manifest(
        location.path(), location.name,
        [&](ManifestEditor& editor) { editor.put_pins({built.pin}); }, workspace.session.reporter);
    all.push_back(built);
  };
  build_wheels(workspace.builder, spec_of(workspace.project.manifest, wheel.package), wheel.row,
               pin);
  return all;
}

}  // namespace provision
