#include "workflow/cached_environment.h"

#include <unistd.h>

#include "install/inventory.h"
#include "session/probe.h"
#include "session/python_choice.h"
#include "util/config.h"
#include "util/hash.h"
#include "workflow/add.h"
#include "workflow/apply.h"
#include "workflow/import.h"

namespace provision {
namespace {

/// What a cached environment starts from.
struct Seed {
  /// For messages.
  std::string name;
  /// What its relative paths start from.
  fs::path folder;
  std::string manifest;
  std::string lock;
  /// Of the project's own environment, if it has one.
  std::optional<State> state;
  /// The packages whose versions the project's pyproject.toml states.
  Strings of_pyproject;
  /// The base of the row that the project's environment has.
  std::string base_row;
};

/// Also settles the session's Python, since the folder's `.python-version` is a project's.
Seed seed_of_script(Session& session, const CommandNeeds& needs) {
  const ScriptMetadata& metadata = needs.metadata.value();
  Seed seed{.name = needs.script,
            .folder = absolute_path(needs.script).parent_path(),
            .manifest = metadata.manifest_text()};
  const Manifest manifest = Manifest::parse(seed.manifest, seed.name);
  if (session.settings.python.empty() && manifest.pythons.empty() && manifest.pins.empty() &&
      manifest.rows.empty() && !manifest.host_torch)
    session.settings.python =
        python_for(session, {.ranges = {metadata.root["project"]["requires-python"].text}}).str();
  return seed;
}

Seed seed_of_project(Session& session, const Location& location) {
  if (!path_exists(location.path())) {
    if (!session.settings.env.empty() || !first_variable({"VIRTUAL_ENV", "CONDA_PREFIX"}).empty())
      session.reporter.note("there is no manifest here, so the command has only what --with names");
    return {.name = "--with", .folder = current_folder()};
  }
  const Project project = Project::load(location, session.http);
  Seed seed{location.name, location.folder, project.manifest_bytes, project.lock_bytes};
  if (project.own) seed.of_pyproject = each_of(project.all_requirements(), &Requirement::name);
  const Destination destination(session, location, Destination::Access::look);
  if (const auto& environment = destination.environment()) {
    seed.state = State::of(*environment);
    if (session.settings.python.empty()) session.settings.python = environment->python.executable;
    if (const LockedRow* row = find_named(project.lock.rows, seed.state->row))
      seed.base_row = row->base_name();
  }
  return seed;
}

/// Pins are found for one kind of host, and a cache may serve several.
std::string id_of(const Seed& seed, const CommandNeeds& needs, Session& session) {
  const Settings& settings = session.settings;
  Host host{.platform = this_machine()};
  probe_hardware(session, host, {});
  Strings parts{program_version,    std::to_string(geteuid()),   host.describe(), settings.python,
                settings.index_url, join(settings.indexes, " "), seed.folder,     seed.manifest,
                seed.lock};
  if (needs.metadata) parts.push_back(needs.metadata->text);
  if (seed.state) parts.push_back(seed.state->row + " " + join(seed.state->groups, " "));
  for (const std::string& item : needs.with) {
    const bool is_path = has(item, ".") && !looks_like_url(item) && is_allowed(item, Use::see);
    parts.push_back(is_path ? absolute_path(item).string() + change_mark(item) : item);
  }
  return sha256_of(
      join(each_of(parts, [](const std::string& part) { return sha256_of(part); }), ""));
}

/// Returns those of its requirements that a source may have a build of.
Strings import_script(Session& session, const Location& location, const fs::path& script) {
  Draft draft(location, session.reporter);
  import_and_pin(session, draft, script);
  for (const std::string& what : draft.save().skipped) session.reporter.warn(what);
  const MarkerValues markers =
      marker_values(python_for(session, {.stated = requested_python(session)}), this_machine());
  Strings items;
  for (const Requirement& each : Project::load(location, session.http).manifest.requirements) {
    if (each.url.empty() && each.applies(markers)) items.push_back(each.str());
  }
  return items;
}

void write_manifest(Session& session, const Location& location, const Seed& seed,
                    const CommandNeeds& needs) {
  write_atomically(location.path(), seed.manifest);
  if (!seed.lock.empty()) write_atomically(location.lock_path(), seed.lock);
  Strings items = needs.metadata ? import_script(session, location, needs.script) : Strings{};
  append(items, needs.with);
  Draft draft(location, session.reporter);
  for (const std::string& item : needs.with) {
    const auto requirement = named_package(item, session.http.credentials());
    if (requirement && !requirement->specifier.empty() &&
        includes(seed.of_pyproject, requirement->name))
      draft.put_in_list("overrides", requirement->str());
  }
  add(session, draft, items, {});
  for (const Draft::Entry& entry : draft.save().entries) {
    if (entry.found && !entry.found->builder.empty())
      session.reporter.info(fmt::format("{} {} is built by {}", entry.name, entry.found->version,
                                        entry.found->builder));
  }
}

ApplyOptions options_for(const Seed& seed, const CommandNeeds& needs, Session& session,
                         const Location& location) {
  ApplyOptions options{.install = {.bytecode = Bytecode::needed}};
  if (needs.refresh && seed.lock.empty()) options.lock.upgrade_all = true;
  for (const std::string& item : needs.refresh ? needs.with : Strings{}) {
    if (const auto requirement = named_package(item, session.http.credentials()))
      options.lock.upgrade.push_back(requirement->name);
  }
  if (!seed.state) return options;

  Workspace workspace(session, location);
  options.groups = workspace.project.exactly(seed.state->groups);
  options.install.check.skipped = seed.state->skipped;
  // A new pin may give the rows other names.
  for (const Candidate& candidate : workspace.candidates()) {
    if (candidate.row.name == seed.base_row) options.row = seed.state->row;
  }
  return options;
}

}  // namespace

Environment cached_environment(Session& session, const Location& project,
                               const CommandNeeds& needs) {
  const Seed seed =
      needs.metadata ? seed_of_script(session, needs) : seed_of_project(session, project);
  const std::string id = id_of(seed, needs, session);
  const fs::path home = session.cache.environment(id);
  session.settings.env = home / "venv";
  session.settings.system = false;
  const Location location{Url::of_path((home / "wheels.toml").string()), seed.name, seed.folder};
  if (const fs::path mark = home / "written"; !path_exists(mark)) {
    const Lease alone = session.cache.lock(id, "the cached environment");
    if (!path_exists(mark)) {
      write_manifest(session, location, seed, needs);
      write_atomically(mark, "");
    }
  }
  const Applied applied = apply(session, location, options_for(seed, needs, session, location));
  if (!applied.installed.empty())
    session.reporter.info(fmt::format("Installed {} into a cached environment",
                                      counted(applied.installed.size(), "package")));
  return applied.environment;
}

}  // namespace provision
