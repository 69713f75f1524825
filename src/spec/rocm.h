#pragma once

// Facts about AMD's GPUs, and about the packages that ROCm comes in.

#include "spec/gpu.h"

namespace provision {

/// From the kernel's `gfx_target_version`, such as 90010 for gfx90a. Nothing if it is no target.
std::optional<Arch> gfx_of_version(uint64_t version);
/// From a value of HSA_OVERRIDE_GFX_VERSION, such as "10.3.0". Nothing if it is malformed.
std::optional<Arch> gfx_of_override(std::string_view text);
/// With the states of those features that it has.
Arch with_features(Arch gpu, bool sramecc, bool xnack);
bool is_integrated(const Arch& gpu);
/// As gfx1030 and gfx1010 are.
bool is_of_same_generation(const Arch& a, const Arch& b);
/// No ROCm that wheels are built for runs on it.
bool is_before_rocm(const Arch& gpu);

/// A GPU whose code this one is known to run, when it is told to pass for that.
struct GfxOverride {
  Arch passes_for;

  static std::optional<GfxOverride> of(const Arch& gpu);
  /// "HSA_OVERRIDE_GFX_VERSION=10.3.0".
  std::string assignment() const;
};

/// Whether a target in the name of a package or file, such as "gfx942", "gfx11", "gfx12-0" or
/// "gfx110x", stands for this GPU. Nothing if it is spelt in no known way.
std::optional<bool> gfx_name_covers(std::string_view name, const Arch& gpu);

/// ROCm itself, or the device code of a package that has been split by target.
bool is_rocm_package(std::string_view name);
/// As `rocm-sdk-device-gfx942` and `amd-torch-device-gfx11` are.
bool is_device_package(std::string_view name);
/// False only for a device package that is for none of these GPUs, if there are any.
bool is_needed_on(std::string_view package, const Archs& gpus);
/// The extra with which a package requires the device code of every GPU.
inline constexpr const char* all_devices_extra = "device-all";
bool is_device_extra(std::string_view extra);

}  // namespace provision
