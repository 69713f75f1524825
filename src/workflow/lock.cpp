#include "workflow/lock.h"

#include "locking/lock_file.h"
#include "locking/merge_mending.h"
#include "rows/host_needs.h"
#include "workflow/base_lock.h"

namespace provision {
namespace {

/// A derived row is named by its key, so another torch gives it another name. Takes the row that
/// it follows out of `removed`.
const LockedRow* take_predecessor(const LockedRow& row, std::vector<const LockedRow*>& removed) {
  const auto is_alike = [&](const LockedRow* old) {
    return old->key.python == row.key.python && old->key.platform == row.key.platform &&
           old->key.backend.excludes_cuda() == row.key.backend.excludes_cuda() &&
           old->alternative == row.alternative;
  };
  auto found = std::ranges::find_if(
      removed, [&](const LockedRow* old) { return is_alike(old) && old->key.gpu == row.key.gpu; });
  if (found == removed.end()) found = std::ranges::find_if(removed, is_alike);
  if (found == removed.end()) return nullptr;
  const LockedRow* old = *found;
  removed.erase(found);
  return old;
}

void describe_rows(const Lock& before, Locked& locked) {
  std::map<std::string, const LockedRow*> old_rows;
  std::map<std::string, const LockedRow*> new_rows;
  for (const LockedRow& row : before.rows) old_rows.insert({{row.name, &row}, {row.digest, &row}});
  for (const LockedRow& row : locked.outcome.lock.rows) new_rows.emplace(row.name, &row);
  std::vector<const LockedRow*> removed;
  for (const std::string& name : locked.outcome.removed_rows) removed.push_back(old_rows.at(name));

  for (const auto& [name, lines] : locked.outcome.changes) {
    const LockedRow& row = *new_rows.at(name);
    auto same = old_rows.find(row.digest);
    if (same == old_rows.end()) same = old_rows.find(name);
    const LockedRow* old = same == old_rows.end() ? take_predecessor(row, removed) : same->second;
    locked.changed_rows.push_back({name, old == nullptr || old->name == name ? "" : old->name,
                                   describe_host_needs(old, row), changes_between(old, row)});
  }
  for (const LockedRow* row : removed) locked.ended_rows.push_back(row->name);
}

}  // namespace

Locked lock_in_memory(Workspace& workspace, const LockCommand& command) {
  const Project& project = workspace.project;
  // No row of a merge can stay as it is.
  Locked locked{
      project.location.lock_name(),
      workspace.locker().lock_all(command.options, project.lock.is_merge ? "" : command.row)};
  LockOutcome& outcome = locked.outcome;
  lock_base(workspace, command.options.upgrade_all, outcome.lock);
  outcome.differs = outcome.lock.str() != project.lock_bytes;
  describe_rows(project.lock, locked);
  return locked;
}

Locked lock(Session& session, const Location& location, const LockCommand& command) {
  if (!command.dry_run) mend_conflicted_lists(location, session.reporter);
  Locked locked;
  const auto work = [&](Workspace& workspace) {
    if (workspace.project.lock.is_merge) {
      restore_dropped_packages(workspace.project);
      session.reporter.info(fmt::format(
          "{} has a merge conflict, so it is locked again with the versions of both sides",
          location.lock_name()));
    }
    locked = lock_in_memory(workspace, command);
    if (!command.dry_run)
      save_lock(workspace.project, locked.outcome.lock, session.reporter)->keep();
    return Ending::done;
  };
  with_restarts(session, location, work, Conflicts::take_both_sides);
  return locked;
}

}  // namespace provision
