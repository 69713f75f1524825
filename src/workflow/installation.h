#pragma once

#include "sync/prepare.h"
#include "workflow/applied.h"
#include "workflow/apply_options.h"

namespace provision {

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
  /// Installs and imports. If the imports speak against the attempt, all is as it was, and the
  /// verdict is theirs. Nothing is applied if another process has made the venv meanwhile.
  Either<std::optional<Applied>, RowVerdict> finish();

 private:
  void require_locked_groups(const LockedRow& row) const;
  void announce(const SyncPlan& sync);
  void mention_libraries_on_cpu(const LockedRow& row);
  void mention_image_torch(const LockedRow& row);
  void import_packages(const std::string& checked, Applied& applied);
  void run_test(Applied& applied);

  Session& session_ = workspace.session;
  const Attempt& attempt_;
  /// With every group, and with those that are wanted.
  LockedRow whole_;
  LockedRow row_;
  bool changes_lock_;
  std::string why_no_imports_;
  std::optional<SyncPlan> plan_;
  std::optional<Reporter::Activity> activity_;
  std::optional<Prepared> prepared_;
  /// Set once the imports have spoken against the attempt.
  std::optional<RowVerdict> rejection_;
};

}  // namespace provision
