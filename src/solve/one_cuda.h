#pragma once

#include "solve/lock_request.h"

namespace provision {

/// Locks a row of a project. Its GPU libraries get their flavours, and it gets a CUDA major that
/// all its packages have a build for. Where there is none, two stay side by side if they can.
OrConflict<LockedRow> lock_for_one_cuda(const LockRequest& request, const Manifest& manifest,
                                        const LockServices& services);

}  // namespace provision
