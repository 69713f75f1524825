#pragma once

#include "spec/gpu.h"
#include "store/cache.h"

namespace provision {

/// The GPUs of one vendor: NVIDIA's, by nvidia-smi or else by libcuda through `python()`, and if it
/// has none, AMD's or Intel's. No driver gives an empty result, and a driver that is there but does
/// not work is an error.
GpuHost probe_gpus(const std::function<fs::path()>& python, const Cache& cache, Reporter& reporter);

/// The driver's version in the text of /proc/driver/nvidia/version.
std::string driver_in_proc(std::string_view text);

}  // namespace provision
