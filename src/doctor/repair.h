#pragma once

#include "doctor/examination.h"
#include "prebuilt/finder.h"
#include "sync/sync_plan.h"

namespace provision {

/// The change of packages that mends what one can.
struct Repair {
  struct Step {
    /// Such as "~ numpy 2.3.5 -> 1.26.4".
    std::string text;
    std::string reason;
  };

  /// Only what is to be installed.
  LockedRow row;
  /// One for each of those, and then those for the rest.
  std::vector<Step> steps;
  Strings removals;
  /// Activation gets the folders of NVIDIA's libraries that packages need.
  bool sets_library_folders = false;
  /// It gets the environment's CUDA toolkit too.
  bool adds_toolkit = false;
  /// What a change of packages could mend, and this one does not, with the reason.
  Strings unsolved;

  /// Reads indexes and sources. Where imports have failed, it tries other versions within
  /// the `stated` ones, in a scratch folder. Wheels go only into the cache.
  static Repair plan(const Examination& examination, const LockServices& services,
                     const SyncServices& sync, Finder& finder, const Strings& skipped,
                     const Requirements& stated);
};

}  // namespace provision
