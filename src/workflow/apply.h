#pragma once

#include "sync/sync_plan.h"
#include "workflow/workspace.h"

namespace provision {

struct ApplyOptions {
  std::string row;
  bool locked = false;
  bool frozen = false;
  bool dry_run = false;
  bool require_gpu = false;
  bool break_system_packages = false;
  bool test = false;
  InstallOptions install;
  LockOptions lock;
};

struct Applied {
  std::string row;
  Key key;
  Environment environment;
  /// In commit order. It includes `repaired`.
  Strings installed;
  Strings repaired;
  Strings adopted;
  Strings removed;
  size_t packages = 0;
  bool lock_written = false;
  Json findings = Json::array();
  /// In a dry run, the packages whose binaries were not at hand.
  Strings unread;
  /// What `--test` tried, each of which worked.
  Strings tried;
};

/// Probe, pick a row, lock it if needed, fetch, check and commit. A failure leaves the lock as
/// it was.
Applied apply(Session& session, const Location& location, const ApplyOptions& options);

}  // namespace provision
