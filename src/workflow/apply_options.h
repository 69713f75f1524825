#pragma once

#include "locking/attempt_queue.h"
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
  bool no_import = false;
  /// The form in which the environment has the editable projects stays.
  bool keeps_projects = false;
  GroupChoice groups;
  InstallOptions install;
  LockOptions lock;
};

/// What every attempt of one `apply` works with.
struct Applying {
  Workspace& workspace;
  Destination& destination;
  const RowSelector& selector;
  AttemptQueue& queue;
  const ApplyOptions& options;
};

}  // namespace provision
