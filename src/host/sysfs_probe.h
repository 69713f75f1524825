#pragma once

// AMD's and Intel's GPUs, as the kernel shows them. No tool of the vendors' is needed, since wheels
// bring all that lies above the kernel.

#include "spec/gpu.h"
#include "util/environ.h"
#include "util/reporter.h"

namespace provision {

/// Those that ROCm's runtime would give a process with these variables, as far as they count: an
/// integrated one does only if it is alone and some torch serves it.
GpuHost probe_amd_gpus(const Variables& variables, Reporter& reporter);

/// The Arc, Flex and Max cards that this process is given.
GpuHost probe_intel_gpus();

/// Whether or not it has a driver.
bool has_nvidia_card();

}  // namespace provision
