#pragma once

#include <compare>

#include "util/text.h"

#include "spec/version.h"

namespace provision {

/// A compute capability (90 is 9.0), or a compile target with its `a` or `f` suffix.
struct Arch {
  int number = 0;
  char suffix = 0;

  /// Reads "90", "90a", "9.0", "sm90" and "sm_90a".
  static std::optional<Arch> parse(std::string_view text);
  std::string str() const;
  /// "9.0a", as TORCH_CUDA_ARCH_LIST has it.
  std::string dotted() const;

  /// Whether machine code for this target runs on a GPU.
  bool cubin_runs_on(int gpu) const;
  /// Whether PTX for this target can be compiled for a GPU, by a new enough driver.
  bool ptx_runs_on(int gpu) const;

  auto operator<=>(const Arch&) const = default;
};

using Archs = std::vector<Arch>;

Strings to_strings(const Archs& archs);
/// Skips what is no architecture.
Archs to_archs(const Strings& texts);

/// The GPU code that a build holds. Both lists are sorted.
struct GpuCode {
  Archs cubin;
  Archs ptx;

  bool empty() const { return cubin.empty() && ptx.empty(); }
  bool has_cubin_for(int gpu) const;
  bool runs_on(int gpu) const;
  /// Whether it has machine code for exactly this capability, with any suffix.
  bool names(int gpu) const { return std::ranges::find(cubin, gpu, &Arch::number) != cubin.end(); }
  void merge(const GpuCode& other);
  /// "sm_80, sm_90a, PTX 120".
  std::string describe() const;

  auto operator<=>(const GpuCode&) const = default;
};

/// The capability of a model such as "h100", "RTX 4090" or "NVIDIA A100-SXM4-80GB".
std::optional<int> capability_of_model(std::string_view model);

struct GpuModel {
  std::string name;
  int capability = 0;

  bool operator==(const GpuModel&) const = default;
};

/// The GPUs to run on, and what is known of their driver.
struct GpuHost {
  std::vector<GpuModel> gpus;
  std::string driver;
  /// The newest CUDA release that the driver supports.
  std::string cuda;

  /// A driver runs every release of its CUDA major. One that is not known rules nothing out.
  bool driver_runs(const Version& release) const {
    return cuda.empty() || release.part(0) <= Version::of(cuda).part(0);
  }
};

/// What a driver for this CUDA release will use of `code` on a GPU. Jetsons run only machine code
/// that was made for them, and nothing else runs theirs. Rows are derived without this rule, since
/// stored locks depend on their keys.
GpuCode usable_on(GpuCode code, int gpu, std::string_view cuda);

/// One commonly rented model for each capability.
const std::vector<GpuModel>& common_gpus();

}  // namespace provision
