#pragma once

#include "spec/arch.h"
#include "spec/backend.h"

namespace provision {

/// The GPU code that a build holds. Both lists are sorted.
struct GpuCode {
  /// Machine code.
  Archs native;
  /// PTX or SPIR-V, which is compiled when it is loaded.
  Archs portable;

  bool empty() const { return native.empty() && portable.empty(); }
  bool has_native_for(const Arch& gpu) const;
  bool runs_on(const Arch& gpu) const;
  /// Whether it has machine code for exactly this processor, with any suffix or features.
  bool names(const Arch& gpu) const;
  void merge(const GpuCode& other);
  /// The part that a backend can use, and the part that is for a GPU's vendor.
  GpuCode part_for(const Backend& backend) const;
  GpuCode part_for(const Arch& gpu) const;
  /// The parts that files and JSON list apart. HIP's has its SPIR-V last.
  GpuCode cuda_part() const { return part_for(Arch{}); }
  Archs hip_targets() const;
  /// What a key says of it. That is nothing where it runs on several vendors' GPUs, or on all of
  /// AMD's. A key leaves features to the check.
  GpuCode as_in_key() const;
  /// "sm_80, sm_90a, PTX 120".
  std::string describe() const;

  static GpuCode of_hip_targets(const Archs& targets);

  auto operator<=>(const GpuCode&) const = default;
};

/// That of a model such as "h100", "RTX 4090", "NVIDIA A100-SXM4-80GB" or "mi300x".
std::optional<Arch> arch_of_model(std::string_view model);

struct GpuModel {
  std::string name;
  Arch arch;
  /// It is a part of the processor, so its owner may never have meant to compute on it.
  bool is_integrated = false;

  /// "NVIDIA B200, sm_100".
  std::string describe() const;

  bool operator==(const GpuModel&) const = default;
};

/// What keeps this process from a GPU that the machine has.
struct GpuObstacle {
  GpuModel gpu;
  /// Such as /dev/kfd.
  std::string device;
  /// The device is there and belongs to others. Otherwise it is missing, or closed to a container.
  bool is_denied = false;
};

/// The GPUs to run on, and what is known of their driver.
struct GpuHost {
  std::vector<GpuModel> gpus;
  /// NVIDIA's.
  std::string driver;
  /// The newest CUDA release that the driver supports.
  std::string cuda;
  std::optional<GpuObstacle> obstacle;

  /// Their processors, each once.
  Archs archs() const;
  /// The same host with only the GPUs that a backend can use, or that CUDA can.
  GpuHost part_for(const Backend& backend) const;
  GpuHost cuda_part() const;
  /// ROCm or XPU, if that is what the first GPU computes with.
  Backend other_backend() const;
  /// A driver runs every release of its CUDA major. One that is not known rules nothing out.
  bool driver_runs(const Version& release) const {
    return cuda.empty() || release.part(0) <= Version::of(cuda).part(0);
  }
};

/// What a driver for this CUDA release will use of `code` on a GPU. Jetsons run only machine code
/// that was made for them, and nothing else runs theirs. Rows are derived without this rule, since
/// stored locks depend on their keys.
GpuCode usable_on(GpuCode code, const Arch& gpu, std::string_view cuda);

/// One commonly rented or owned model for each architecture.
const std::vector<GpuModel>& common_gpus();
/// Those that a backend can use. One that is left open is taken for CUDA.
std::vector<GpuModel> common_gpus_for(const Backend& backend);
bool is_common(const Arch& gpu);

}  // namespace provision
