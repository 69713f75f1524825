#pragma once

#include "solve/closure.h"
#include "solve/lock_services.h"

namespace provision {

/// Fetches a row's pins whole, and reads their metadata, GPU targets and glibc floor. `known` rows
/// spare an index request. Throws if a wheel is another package, or its tags do not fit the row.
Nodes lock_pins(const Row& row, const std::vector<const LockedRow*>& known,
                const LockServices& services);

}  // namespace provision
