#include "prebuilt/situation.h"

namespace provision {

TorchRequest Situation::torch_request() const {
  TorchRequest request{.key = key,
                       .specifiers = torch_ranges,
                       .filter = {.runtime = {key.python, key.platform}, .newest_glibc = any_glibc},
                       .any_cuda_minor = declared == nullptr,
                       .may_skip_pytorch_index = true,
                       .driver = gpu,
                       .present = present,
                       .refused_series = refused_torches,
                       .is_given = row.host_torch || find_named(row.pins, "torch") != nullptr};
  for (const GpuModel& model : gpu.gpus)
    (has_incidental_gpus() ? request.one_of_gpus : request.gpus).push_back(model.arch.processor());
  return request;
}

Situation::Id Situation::id() const {
  Key hardware{.python = key.python, .platform = key.platform};
  hardware.gpu.native = each_of(gpu.gpus, &GpuModel::arch);
  return {row.name, hardware};
}

}  // namespace provision
