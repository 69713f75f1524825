#pragma once

#include "solve/lock_request.h"

namespace provision {

/// The packages that are known to, or that a limit of the row says do.
Strings compiling_at_first_use(const LockedRow& row);

/// A locked row with a whole CUDA toolkit of its own release, for the sake of `users`, which are
/// packages of it, or of the row itself if there are none. Only the compiler's parts can change
/// their versions. `request` is what the row was locked from.
OrConflict<LockedRow> with_toolkit(LockedRow row, const Strings& users, const LockRequest& request,
                                   const Manifest& manifest, const LockServices& services);

/// The same where the host's toolkit may do instead, so that NVIDIA's being out of reach is only a
/// conflict. Many networks have a mirror of PyPI, and no way there.
OrConflict<LockedRow> with_toolkit_if_reachable(const LockedRow& row, const Strings& users,
                                                const LockRequest& request,
                                                const Manifest& manifest,
                                                const LockServices& services);

/// The same where the row's `nvcc` calls for it. With "auto", the row goes without one that cannot
/// be had, and `apply` tries again where a host turns out to lack one.
OrConflict<LockedRow> with_toolkit_if_wanted(const LockedRow& row, const LockRequest& request,
                                             const Manifest& manifest,
                                             const LockServices& services);

}  // namespace provision
