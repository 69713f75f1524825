#pragma once

#include "doctor/examination.h"
#include "prebuilt/finder.h"

namespace provision {

/// The change of packages that mends what one can. A torch that is whole is never part of it.
struct Repair {
  /// Only what is to be installed.
  LockedRow row;
  /// One for each of those, such as "~ numpy 2.3.5 -> 1.26.4".
  Strings steps;
  /// What a change of packages could mend, and this one does not, with the reason.
  Strings unsolved;

  /// Reads indexes and sources. It downloads only the wheels that it takes from sources, into the
  /// cache.
  static Repair plan(const Examination& examination, const LockServices& services, Finder& finder);
};

}  // namespace provision
