#include "workflow/upgrade.h"

#include "locking/lock_file.h"
#include "spec/cuda.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

using Move = UpgradePlanner::Move;

/// The row's key with another torch, stated as precisely as before.
Key moved_key(const Move& move, Finder& finder, const UpgradePlanner& planner) {
  const Key& old = move.from->declared->key;
  const Key& torch_key = move.to->torch_key;
  Key key = old;
  if (!old.torch.empty() && !old.torch_or_higher && !refines(old.torch, torch_key.torch)) {
    key.torch = torch_key.torch;
    if (Version::of(old.torch).release.size() > 2 && Version::of(key.torch).release.size() == 2) {
      const auto& whole =
          finder.torches().build_of(planner.moved(*move.from, torch_key.torch), *move.to);
      if (whole) key.torch = whole->version().str();
    }
  }
  if (old.backend.is_cuda() && !refines(torch_key.backend, old.backend))
    key.backend = torch_key.backend.shortened(old.backend.version().release.size());
  if (old.cxx11abi && torch_key.cxx11abi) key.cxx11abi = torch_key.cxx11abi;
  return key;
}

void warn_of_losses(const Move& move, Reporter& reporter) {
  const Row& row = move.from->row;
  const Backend& backend = move.to->torch_key.backend;
  if (row.key.backend.is_cuda() && !agree(row.key.backend, backend)) {
    reporter.warn(fmt::format("{} moves to {}, which needs {}", move.from->name, backend.describe(),
                              describe_driver(minimum_driver(backend.str()))));
  }
  warn_of_lost_gpus(*move.to, *move.from, reporter);
}

bool is_same_pin(const Pin& a, const Pin& b) {
  return a.name == b.name && a.sha256 == b.sha256 && a.key == b.key;
}

/// Those that a row had, and that no row has now.
std::vector<Pin> replaced_pins(const std::vector<Move>& moves, const FoundPins& pins) {
  std::vector<Pin> kept = each_of(pins, &FoundPin::pin);
  for (const Move& move : moves) {
    if (!move.to) append(kept, move.from->row.pins);
  }
  std::vector<Pin> replaced;
  for (const Move& move : moves) {
    for (const Pin& pin : move.from->row.pins) {
      const auto is_it = [&](const Pin& other) { return is_same_pin(pin, other); };
      if (std::ranges::none_of(kept, is_it) && std::ranges::none_of(replaced, is_it))
        replaced.push_back(pin);
    }
  }
  return replaced;
}

/// Rows share pins, so one that was not to move may get another's new build.
void require_other_rows_lock(const std::vector<Move>& moves, const Draft& draft,
                             Workspace& before) {
  Workspace after(before.session, draft.project(before.session.http));
  const std::vector<Candidate> candidates = after.candidates();
  for (const Move& move : moves) {
    const Row& old = move.from->row;
    for (const Candidate& candidate : candidates) {
      const Row& row = candidate.row;
      if (move.to || row.name != old.name || std::ranges::equal(row.pins, old.pins, is_same_pin))
        continue;
      const auto locked = after.locker().rehearse(row);
      if (!locked && before.locker().rehearse(old))
        throw locked.why().within(
            fmt::format("the row {} shares the new pins, and would not lock", row.name));
    }
  }
}

void upgrade_pins(Session& session, Draft& draft, const UpgradeRequest& request,
                  FinderOptions options) {
  Workspace workspace(session, draft.location());
  const Project& project = workspace.project;
  options.preference = Preference::version;
  Finder finder = workspace.finder(options);
  UpgradePlanner planner(finder, request);
  const std::vector<Move> moves = planner.plan();
  for (const std::string& name : planner.held()) {
    session.reporter.info(fmt::format(
        "{0} stays, since it is not from a source; `provision upgrade {0}` lets it move", name));
  }

  FoundPins pins;
  std::set<const DeclaredRow*> edited;
  for (const Move& move : moves) {
    if (!move.to) continue;
    add_pins_of(*move.to, finder, project.location.folder, session.reporter, pins);
    warn_of_losses(move, session.reporter);
    const DeclaredRow* declared = move.from->declared;
    if (declared == nullptr || declared->host_torch) continue;
    const Key key = moved_key(move, finder, planner);
    if (key != declared->key && edited.insert(declared).second) draft.edit_row({*declared, key});
  }
  if (std::ranges::all_of(pins, &FoundPin::is_old) && edited.empty()) planner.require_own_sources();
  for (FoundPin found : pins) {
    if (found.is_old) continue;
    if (const Pin* old = find_named(project.manifest.pins, found.pin.name)) {
      found.pin.optional = old->optional;
      found.pin.group = old->group;
      found.pin.deps = old->deps;
      found.pin.overrides = old->overrides;
    }
    draft.put(found);
  }
  for (const Pin& pin : replaced_pins(moves, pins)) draft.drop(pin);
  require_other_rows_lock(moves, draft, workspace);
}

void require_known_names(const Strings& names, const Project& project) {
  Strings known = project.lock.package_names();
  append(known, each_of(project.manifest.pins, &Pin::name));
  append(known, each_of(project.all_requirements(), &Requirement::name));
  for (const std::string& name : names) {
    if (includes(known, name)) continue;
    throw Error(
        Code::usage,
        fmt::format("{} has no {}{}", project.manifest.name, name, did_you_mean(name, known)),
        "`provision list` shows what it has");
  }
}

}  // namespace

Upgraded upgrade(Session& session, const Location& location, const UpgradeRequest& request,
                 const FinderOptions& options, const LockCommand& command) {
  Project before = Project::load(location, session.http);
  before.read_inputs(session.http);
  require_known_names(request.names, before);
  const auto is_pinned = [&](const std::string& name) {
    return find_named(before.manifest.pins, name) != nullptr;
  };
  UpgradeRequest of_pins = request;
  of_pins.names = those(request.names, is_pinned);
  LockCommand of_lock = command;
  of_lock.options.upgrade = those(request.names, std::not_fn(is_pinned));
  of_lock.options.upgrade_all =
      request.names.empty() && request.key == Key{} && !before.lock.rows.empty();

  Draft draft(location, session.reporter);
  if (request.names.empty() || !of_pins.names.empty() || request.key != Key{})
    upgrade_pins(session, draft, of_pins, options);
  Upgraded result;
  if (!of_lock.options.upgrade_all && of_lock.options.upgrade.empty()) {
    result.manifest = command.dry_run ? draft.preview() : draft.save();
    return result;
  }
  Workspace workspace(session, draft.project(session.http));
  const Locked& locked = result.lock.emplace(lock_in_memory(workspace, of_lock));
  // The manifest goes first, so that a kill leaves at worst a stale lock.
  const auto write_lock = [&] {
    save_lock(workspace.project, locked.outcome.lock, session.reporter)->keep();
  };
  result.manifest = command.dry_run ? draft.preview() : draft.save(write_lock);
  return result;
}

}  // namespace provision
