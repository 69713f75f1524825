#pragma once

#include <compare>

#include "util/text.h"

namespace provision {

enum class Vendor { nvidia, amd, intel };

/// A GPU's architecture, or a target that code is compiled for.
struct Arch {
  /// For NVIDIA the compute capability, where 90 is 9.0. For AMD the digits after "gfx", read as
  /// hexadecimal. Intel's GPUs are not told apart.
  int number = 0;
  /// NVIDIA's `a` or `f`, or one of AMD's below.
  char suffix = 0;
  Vendor vendor = Vendor::nvidia;
  /// AMD's features. A target that leaves one open, or a GPU whose state is unknown, fits either.
  std::optional<bool> sramecc;
  std::optional<bool> xnack;

  /// A target for a whole family, whose first member gives the number.
  static constexpr char generic = 'g';
  /// SPIR-V, which HIP compiles for any of AMD's GPUs.
  static constexpr char spirv = 's';

  static Arch gfx(int number) { return {.number = number, .vendor = Vendor::amd}; }
  static Arch xpu() { return {.vendor = Vendor::intel}; }
  /// Reads "90", "90a", "9.0", "sm90", "sm_90a", "gfx942", "gfx90a:xnack+", "gfx11-generic",
  /// "amdgcnspirv" and "xpu".
  static std::optional<Arch> parse(std::string_view text);
  /// The same for what one GPU can be: no generic target, and without NVIDIA's suffix.
  static std::optional<Arch> parse_gpu(std::string_view text);

  /// "90a" or "gfx90a:xnack+", as files store it.
  std::string str() const;
  /// "sm_90a" or "gfx90a:xnack+", as messages have it.
  std::string label() const;
  /// "sm90" or "gfx90a", as it is typed.
  std::string word() const;
  /// "9.0a", as TORCH_CUDA_ARCH_LIST has it.
  std::string dotted() const;
  /// "nvidia", "amd" or "intel".
  std::string vendor_word() const { return lower(vendor_name()); }
  std::string vendor_name() const;

  /// Without its suffix and features.
  Arch processor() const { return {.number = number, .vendor = vendor}; }
  /// The same, but for a generic target each GPU that it serves.
  std::vector<Arch> processors() const;
  bool is_of_same_vendor(const Arch& other) const { return vendor == other.vendor; }
  /// Whether NVIDIA's driver, toolkit and variables have a say in what runs on it.
  bool runs_cuda() const { return vendor == Vendor::nvidia; }
  /// Whether the check can tell which code is for it.
  bool has_readable_code() const { return vendor != Vendor::intel; }
  /// Whether it is compiled when it is loaded, whichever list it comes from.
  bool is_portable() const { return suffix == spirv; }

  /// Whether machine code for this target runs on a GPU.
  bool runs_on(const Arch& gpu) const;
  /// Whether PTX or SPIR-V for this target can be compiled for a GPU, by a new enough driver.
  bool compiles_for(const Arch& gpu) const;

  auto operator<=>(const Arch&) const = default;
};

using Archs = std::vector<Arch>;

Strings to_strings(const Archs& archs);
/// Skips what is no architecture.
Archs to_archs(const Strings& texts);

}  // namespace provision
