#pragma once

#include "workflow/applied.h"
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
  /// The groups that the environment has stay, beside those that are asked for.
  bool keeps_groups = false;
  InstallOptions install;
  LockOptions lock;
};

/// Probe, pick a row, lock it if needed, fetch, check and commit. A failure leaves the lock as
/// it was.
Applied apply(Session& session, const Location& location, ApplyOptions options);

}  // namespace provision
