#pragma once

#include "solve/lock_request.h"

namespace provision {

/// Resolves a row's complete closure.
OrConflict<LockedRow> lock_row(const LockRequest& request, const Manifest& manifest,
                               const LockServices& services);

}  // namespace provision
