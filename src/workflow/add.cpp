#include "workflow/add.h"

#include "author/pin_names.h"
#include "prebuilt/catalogue.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

/// What can be told with no network.
bool may_be_pinned(const std::string& name, const Manifest& manifest, const AddCommand& command,
                   const Settings& settings) {
  if (command.prebuilt) return *command.prebuilt;
  if (settings.network.offline || find_named(manifest.pins, name) != nullptr ||
      find_named(manifest.builds, name) != nullptr || !manifest.index_of(name).empty())
    return false;
  const auto may_hold = [&](const SourceSpec& source) { return source.may_hold(name); };
  return std::ranges::any_of(manifest.sources, may_hold) ||
         (!settings.no_default_sources && Catalogue::built_in().is_missing_from_pypi(name));
}

/// A pin keeps no version range, extras or marker.
bool says_more_than_a_name(const Requirement& requirement) {
  return requirement.str() != requirement.name;
}

}  // namespace

void add(Session& session, Draft& draft, const Strings& items, const AddCommand& command) {
  std::vector<ManifestEditor::WrittenRequirement> named;
  for (const std::string& item : items) {
    const auto requirement = named_package(item, session.http.credentials());
    if (requirement &&
        may_be_pinned(requirement->name, draft.original(), command, session.settings)) {
      named.push_back({*requirement, trim(item)});
    } else {
      add_item(session, draft, item, command.options);
    }
  }
  if (named.empty()) return;

  Workspace workspace(session, draft.project(session.http));
  Project& project = workspace.project;
  project.read_inputs(session.http);
  const Here here = Here::of(session, project);
  Finder finder(session, project, workspace.sources.lock_services(), command.finder);
  const Situations situations = situations_of(project, here, {});
  Strings names;
  for (const auto& [requirement, text] : named) {
    const bool is_pinned =
        command.prebuilt.has_value() || finder.is_for_pinning(requirement.name, situations);
    if (is_pinned) add_unique(names, requirement.name);
    if (!is_pinned || says_more_than_a_name(requirement)) draft.put(requirement, text);
  }
  if (names.empty()) return;

  project.manifest.requirements = draft.project(session.http).manifest.requirements;
  project.read_inputs(session.http);
  pin_names({finder, project, here, session.reporter}, names, command.key, command.options, draft);
}

}  // namespace provision
