#pragma once

#include "project/package_change.h"
#include "workflow/workspace.h"

namespace provision {

struct LockCommand {
  LockOptions options;
  /// Only the rows of this name; all if it is empty.
  std::string row;
  bool dry_run = false;
};

/// A row that is new, or whose packages have changed.
struct ChangedRow {
  std::string name;
  /// Empty unless it follows a row of another name.
  std::string earlier_name;
  /// What it asks of a host, or how that has changed.
  Strings needs;
  PackageChanges packages;
};

struct Locked {
  /// The lock file's name.
  std::string name;
  LockOutcome outcome;
  std::vector<ChangedRow> changed_rows;
  /// The removed rows that no other follows.
  Strings ended_rows;
};

/// Locks every row that is not fresh.
Locked lock_in_memory(Workspace& workspace, const LockCommand& command);

/// The same, and writes the lock. It mends what a merge has left.
Locked lock(Session& session, const Location& location, const LockCommand& command);

}  // namespace provision
