#pragma once

#include "solve/lock_request.h"

namespace provision {

/// Gives each package of a row that would compile its kernels at first use those that its authors
/// have compiled for these GPUs, in its own version and for the row's CUDA. Returns what it has
/// added. A package for which there are none gets a warning.
std::vector<LockedPackage> add_prebuilt_kernels(LockedRow& row, const Archs& gpus,
                                                const std::vector<const LockedRow*>& precedents,
                                                const LockServices& services);

}  // namespace provision
