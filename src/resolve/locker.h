#pragma once

#include "resolve/lock_request.h"

namespace provision {

/// Resolves a row's complete closure. Throws an incompatible error if it has none.
LockedRow lock_row(const LockRequest& request, const Manifest& manifest,
                   const LockServices& services);

}  // namespace provision
