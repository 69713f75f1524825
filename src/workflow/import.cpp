#include "workflow/import.h"

#include "author/import_file.h"
#include "author/pin_names.h"
#include "session/python_install.h"
#include "solve/fixed_packages.h"
#include "spec/packages.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

/// As with pip, the newest version wins, wherever it is. A wheel beats a build from source.
bool is_best_in_sources(const Requirement& requirement, Finder& finder, const Key& key,
                        const IndexRef& home, IndexClient& index) {
  std::optional<Version> best;
  for (const Prebuilt* build : finder.listings().builds_of(requirement.name)) {
    if (requirement.specifier.allows(build->full_version))
      best = std::max(best.value_or(build->version), build->version);
  }
  if (!best) return false;
  const auto is_better = [&](const Release& release) {
    return !release.sdist && !release.file.yanked && !release.version.is_prerelease() &&
           release.version > *best && requirement.specifier.allows(release.version);
  };
  const ReleaseFilter filter{.runtime = {key.python, key.platform, usual_glibc}};
  return std::ranges::none_of(index.releases(home, requirement.name, filter), is_better);
}

/// Returns the names that were pinned.
Strings pin_from_sources(Session& session, Draft& draft, const Requirements& requirements) {
  Workspace workspace(session, draft.project(session.http));
  const Project& project = workspace.project;
  Finder finder = workspace.finder({});
  const Situations situations = situations_of(project, finder.here(), {});
  Strings names;
  for (const Requirement& requirement : requirements) {
    const std::string& name = requirement.name;
    const bool is_open = requirement.url.empty() && name != "torch" && !follows_torch(name) &&
                         find_named(project.manifest.pins, name) == nullptr;
    if (is_open && finder.is_in_own_sources(name, situations) &&
        is_best_in_sources(requirement, finder, situations.at(0).key,
                           project.manifest.index_for(name), workspace.index_client))
      add_unique(names, name);
  }
  if (!names.empty()) pin_names(finder, names, {}, {}, draft);
  return names;
}

}  // namespace

std::string name_of_source(Session& session, const Draft& draft, const std::string& address) {
  Project project = draft.project(session.http);
  LockedPackage package = direct_package(Url::of(address).file_name(), address);
  // Its login is looked for among the requirements.
  project.requirements.push_back({.name = package.name, .url = address});
  Workspace workspace(session, std::move(project));
  const Row row{.name = "the new requirement",
                .key = {.python = require_python(session, workspace.uv, {}).version,
                        .platform = this_machine()}};
  return workspace.builder.describe(package, row).name;
}

void import_and_pin(Session& session, Draft& draft, const fs::path& file, const Scope& scope) {
  Imported imported = import_file(session, draft, file, scope, [&](const std::string& address) {
    return name_of_source(session, draft, address);
  });
  if (imported.link_pages.empty()) return;
  std::string outcome = "nothing was pinned from it";
  try {
    const bool pins_all = scope.is_whole() && imported.groups.empty() &&
                          imported.requirements.size() == imported.requirements.count({});
    append(imported.requirements[{}], imported.copies);
    const Strings pinned =
        scope.is_whole() ? pin_from_sources(session, draft, imported.requirements[{}]) : Strings{};
    if (!pinned.empty() && pins_all) return;
    if (!pinned.empty()) outcome = fmt::format("only {} was pinned from it", join(pinned, ", "));
  } catch (const Error& error) {
    if (error.code() == Code::failure) throw;  // a fault of this machine, or an interrupt
    outcome += fmt::format(" ({})", error.headline());
  }
  for (const Imported::Place& page : imported.link_pages) {
    draft.note(fmt::format(
        "{}: {}: it is a source now, and {}; `provision add --prebuilt NAME` pins a wheel",
        page.line, page.address, outcome));
  }
}

}  // namespace provision
