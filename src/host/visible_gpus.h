#pragma once

#include "spec/gpu.h"

namespace provision {

struct ListedGpu {
  GpuModel model;
  std::string uuid;
  /// The UUIDs of its MIG instances.
  Strings instances;
};

/// The GPUs that a value of CUDA_VISIBLE_DEVICES, or of one of ROCm's like it, leaves.
std::vector<ListedGpu> visible_gpus(const std::vector<ListedGpu>& all, std::string_view setting);

}  // namespace provision
