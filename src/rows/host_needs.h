#pragma once

#include "project/lock.h"

namespace provision {

/// What a locked row asks of a host, as far as the lock shows.
struct HostNeeds {
  /// The oldest driver's major version; empty if it needs none.
  std::string driver;
  std::string glibc;
  /// The common GPUs that it is for.
  Strings gpus;

  static HostNeeds of(const LockedRow& row);
};

/// Lines such as "the oldest driver: 525 → 580". With no `before`, one line that states them.
Strings describe_host_needs(const LockedRow* before, const LockedRow& after);

}  // namespace provision
