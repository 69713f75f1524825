#pragma once

#include "project/lock.h"

namespace provision {

/// What becomes of one package, in a lock or in an environment.
struct PackageChange {
  std::string name;
  /// Versions. One is empty where the package comes or goes.
  std::string from;
  std::string to;
  bool is_pin = false;
  /// Such as "built from source".
  Strings remarks;

  /// `from` is the version that it replaces, if any.
  static PackageChange arrival(const LockedPackage& package, const std::string& from);
};

using PackageChanges = std::vector<PackageChange>;

/// torch, the pins, what changes its version, and then the rest; each by name.
void sort_for_reading(PackageChanges& changes);

/// Sorted for reading. `before` may be null.
PackageChanges changes_between(const LockedRow* before, const LockedRow& after);

}  // namespace provision
