#pragma once

#include "locking/attempt_queue.h"
#include "sync/prepare.h"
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

/// What every attempt of one `apply` works with.
struct Applying {
  Workspace& workspace;
  Destination& destination;
  const RowSelector& selector;
  AttemptQueue& queue;
  const ApplyOptions& options;
};

/// Where a row would be installed.
struct Site {
  Environment environment;
  /// The image whose torch the row keeps, if it does.
  std::optional<BaseImage> image;
};

/// Takes one locked attempt through its steps. Only the last writes anything.
class Installation : Applying {
 public:
  Installation(const Applying& applying, const Attempt& attempt);

  /// Plans, fetches and checks. A dry run judges what is at hand.
  RowVerdict examine(const Site& site);
  /// Nothing if another process has made the venv meanwhile.
  std::optional<Applied> finish();

 private:
  void require_locked_groups(const LockedRow& row) const;
  void announce(const SyncPlan& sync);
  void mind_existing_torch(const LockedRow& row);
  Strings test(const SyncPlan& plan);

  Session& session_ = workspace.session;
  const Attempt& attempt_;
  /// With every group, and with those that are wanted.
  LockedRow whole_;
  LockedRow row_;
  bool changes_lock_;
  std::optional<SyncPlan> plan_;
  std::optional<Reporter::Activity> activity_;
  std::optional<Prepared> prepared_;
};

}  // namespace provision
