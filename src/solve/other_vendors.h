#pragma once

#include "solve/lock_request.h"

namespace provision {

/// Locks a row whose backend is ROCm or XPU. Each GPU library takes its flavour for that, or else
/// the one for the CPU.
OrConflict<LockedRow> lock_for_other_vendor(const LockRequest& request, const Manifest& manifest,
                                            const LockServices& services);

}  // namespace provision
