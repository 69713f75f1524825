#pragma once

#include "project/lock.h"

namespace provision {

/// Lines such as "the oldest driver: 525 → 580". With no `before`, one line that states them.
Strings describe_host_needs(const LockedRow* before, const LockedRow& after);

}  // namespace provision
