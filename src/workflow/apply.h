#pragma once

#include "workflow/installation.h"

namespace provision {

/// Probe, pick a row, lock it if needed, fetch, check, import and commit. A failure leaves the lock
/// as it was.
Applied apply(Session& session, const Location& location, ApplyOptions options);

}  // namespace provision
