#include "workflow/add.h"

#include "author/name_check.h"
#include "author/pin_names.h"
#include "prebuilt/catalogue.h"
#include "workflow/add_kernels.h"
#include "workflow/import.h"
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
  // Each row takes its own build of a GPU library.
  return std::ranges::any_of(manifest.sources, may_hold) ||
         (!settings.no_default_sources && Catalogue::built_in().is_missing_from_pypi(name) &&
          GpuLibrary::of(name) == nullptr);
}

/// A pin keeps no version range, extras or marker.
bool says_more_than_a_name(const Requirement& requirement) {
  return requirement.str() != requirement.name;
}

void warn_if_claimed(const std::string& name, Finder& finder, Reporter& reporter) {
  for (const Source& source : finder.sources()) {
    if (!source.in_manifest || !source.may_hold(name)) continue;
    if (includes(finder.listings().unread(name), &source)) {
      reporter.warn(
          fmt::format("{} is left to the index, although a source that is down may hold it", name));
    } else if (!source.packages.empty()) {
      reporter.warn(fmt::format("{} is left to the index, since {} claims it and lists no build",
                                name, source.name));
    }
  }
}

/// A requirement does not change a package's pins, which whoever adds one may expect.
void mention_pins(const Requirement& requirement, const Manifest& manifest, Reporter& reporter) {
  bool is_pinned = false;
  bool is_met = false;
  for (const Pin& pin : manifest.pins) {
    if (pin.name != requirement.name) continue;
    const auto wheel = WheelName::parse(pin.file_name());
    is_pinned = true;
    is_met = is_met ||
             requirement.specifier.allows(lenient_version(wheel ? wheel->version : pin.version));
  }
  if (is_pinned && is_met) {
    reporter.info(fmt::format("The pins of {} stay; `add --prebuilt` looks for more builds",
                              requirement.name));
  } else if (is_pinned) {
    reporter.warn(fmt::format(
        "no pin of {} meets that; `provision add --prebuilt {}` looks for a build that does",
        requirement.name, shell_quote(requirement.str())));
  }
}

/// Returns the names that were pinned.
Strings add_named(Session& session, Draft& draft, const std::vector<WrittenRequirement>& named,
                  const AddCommand& command) {
  Workspace workspace(session, draft.project(session.http));
  Project& project = workspace.project;
  Finder finder = workspace.finder(command.finder);
  const Situations situations = situations_of(project, finder.here(), {});
  const Scope& scope = command.options.scope;
  Strings names;
  for (const auto& [requirement, text] : named) {
    const bool is_pinned =
        command.prebuilt.has_value() || finder.is_for_pinning(requirement.name, situations);
    if (is_pinned) add_unique(names, requirement.name);
    if (!is_pinned) warn_if_claimed(requirement.name, finder, session.reporter);
    if (!is_pinned || says_more_than_a_name(requirement)) draft.put(requirement, text, scope);
  }
  if (names.empty()) return names;
  if (!command.options.pinning.hashes.empty()) {
    throw Error(Code::usage, fmt::format("--sha256 is for a link, and {} is a name", names[0]),
                "leave it out, or add the link that `provision find --json` gives for that hash");
  }

  for (const std::string& name : names) {
    if (scope.kind == Scope::Kind::row) draft.keep_to_row(name, scope.name);
  }
  const Project edited = draft.project(session.http);
  project.manifest.requirements = edited.manifest.requirements;
  project.manifest.groups = edited.manifest.groups;
  project.manifest.rows = edited.manifest.rows;
  project.own = edited.own;
  project.read_inputs(session.http);
  pin_names(finder, names, command.key, command.options, draft);
  return names;
}

/// Of `names`, those that must be on an index.
void check_names(Session& session, const Draft& draft, Strings names) {
  const Manifest& manifest = draft.original();
  std::erase_if(names, [&](const std::string& name) {
    return find_named(manifest.pins, name) != nullptr ||
           find_named(manifest.builds, name) != nullptr ||
           find_named(GpuLibrary::all(), name) != nullptr;
  });
  if (names.empty()) return;
  Project project{.location = draft.location(), .manifest = manifest};
  try {
    project.lock = Project::load_or_empty(draft.location(), session.http).lock;
  } catch (const Error& error) {
    // The lock only offers more names to suggest.
    session.reporter.debug(error.what());
  }
  warn_of_unknown_names(session, project, names);
}

}  // namespace

void add(Session& session, Draft& draft, const Strings& items, const AddCommand& command) {
  const Scope& scope = command.options.scope;
  for (const std::string& file : command.files)
    import_and_pin(session, draft, expand_home(file), scope);
  for (const std::string& folder : command.editables) add_editable(draft, folder, scope);
  std::vector<WrittenRequirement> named;
  Strings names;
  for (std::string item : items) {
    if (is_unnamed_source(item, session.http.credentials()))
      item = fmt::format("{} @ {}", name_of_source(session, draft, trim(item)), trim(item));
    if (is_list_of_packages(item)) {
      import_and_pin(session, draft, expand_home(item), scope);
      continue;
    }
    const auto requirement = named_package(item, session.http.credentials());
    if (requirement) names.push_back(requirement->name);
    if (requirement &&
        may_be_pinned(requirement->name, draft.original(), command, session.settings)) {
      named.push_back({*requirement, trim(item)});
    } else {
      if (requirement) mention_pins(*requirement, draft.original(), session.reporter);
      add_item(session, draft, item, command.options);
    }
  }
  const Strings pinned = named.empty() ? Strings{} : add_named(session, draft, named, command);
  if (command.prebuilt.value_or(true)) add_kernels_for(names, session, draft);
  std::erase_if(names, [&](const std::string& name) { return includes(pinned, name); });
  // uv's option of that name takes an extra, which must not be installed as a package.
  if (command.options.optional && items.size() > 1 && includes(names, normalize_name(items[0])))
    throw Error(Code::usage, fmt::format("--optional is for pins, and {} would be none", items[0]),
                fmt::format("for an extra, give --extra {}", items[0]));
  check_names(session, draft, names);
  if (pinned.empty() && command.names_torch)
    session.reporter.warn(
        "--torch is ignored, since no name is pinned from a source; `provision upgrade --torch` "
        "moves the rows");
}

}  // namespace provision
