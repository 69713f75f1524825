#pragma once

#include "locking/attempt_queue.h"
#include "sync/prepare.h"
#include "workflow/apply.h"

namespace provision {

/// Where a row would be installed.
struct Site {
  Environment environment;
  /// The image whose torch the row keeps, if it does.
  std::optional<BaseImage> image;
};

/// Takes one locked attempt through its steps. Only the last writes anything.
class Installation {
 public:
  Installation(Workspace& workspace, Destination& destination, const RowSelector& selector,
               const AttemptQueue& queue, const ApplyOptions& options, const Attempt& attempt);

  /// Plans, fetches and checks. A dry run judges what is at hand.
  RowVerdict examine(const Site& site);
  /// Nothing if another process has made the venv meanwhile.
  std::optional<Applied> finish();

 private:
  void require_locked_groups(const LockedRow& row) const;
  void announce(const SyncPlan& sync);
  void mind_existing_torch(const LockedRow& row);
  Strings test(const SyncPlan& plan);

  Workspace& workspace_;
  Session& session_;
  Destination& destination_;
  const RowSelector& selector_;
  const AttemptQueue& queue_;
  const ApplyOptions& options_;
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
