#include "spec/rocm.h"

#include <fmt/format.h>

#include <array>

namespace provision {
namespace {

constexpr std::string_view device_infix = "-device-gfx";

std::optional<Arch> gfx_of(uint64_t major, uint64_t minor, uint64_t step) {
  if (minor > 9 || step > 0xf) return std::nullopt;
  return Arch::parse(fmt::format("gfx{}{}{:x}", major, minor, step));
}

/// "10" and "3" for gfx1031.
std::string major_of(const Arch& gpu) {
  return fmt::format("{:x}", gpu.number / 0x100);
}

std::string minor_of(const Arch& gpu) {
  return fmt::format("{:x}", gpu.number / 0x10 % 0x10);
}

}  // namespace

std::optional<Arch> gfx_of_version(uint64_t version) {
  return gfx_of(version / 10000, version / 100 % 100, version % 100);
}

std::optional<Arch> gfx_of_override(std::string_view text) {
  const auto parts =
      each_of(split(trim(text), '.'), [](const std::string& part) { return to_number(part); });
  if (parts.size() != 3 || includes(parts, std::nullopt)) return std::nullopt;
  return gfx_of(parts[0].value_or(0), parts[1].value_or(0), parts[2].value_or(0));
}

Arch with_features(Arch gpu, bool sramecc, bool xnack) {
  if (includes(std::array{0x906, 0x908, 0x90a, 0x940, 0x941, 0x942, 0x950}, gpu.number))
    gpu.sramecc = sramecc;
  if (gpu.number >= 0x900 && gpu.number < 0x1020) gpu.xnack = xnack;
  return gpu;
}

bool is_integrated(const Arch& gpu) {
  return includes(std::array{0x902, 0x909, 0x90c, 0x1013, 0x1033, 0x1035, 0x1036, 0x1037, 0x1103,
                             0x1150, 0x1151, 0x1152, 0x1153},
                  gpu.number);
}

bool is_of_same_generation(const Arch& a, const Arch& b) {
  return major_of(a) == major_of(b);
}

bool is_before_rocm(const Arch& gpu) {
  return gpu.number < 0x900;
}

// gfx1033 gives wrong results that way, and gfx1103 hangs.
std::optional<GfxOverride> GfxOverride::of(const Arch& gpu) {
  if (includes(std::array{0x1031, 0x1032, 0x1034, 0x1035, 0x1036}, gpu.number))
    return GfxOverride{Arch::gfx(0x1030)};
  if (includes(std::array{0x1101, 0x1102}, gpu.number)) return GfxOverride{Arch::gfx(0x1100)};
  return std::nullopt;
}

std::string GfxOverride::assignment() const {
  return fmt::format("HSA_OVERRIDE_GFX_VERSION={}.{}.{}", major_of(passes_for),
                     minor_of(passes_for), passes_for.number % 0x10);
}

std::optional<bool> gfx_name_covers(std::string_view name, const Arch& gpu) {
  if (const auto target = Arch::parse(name)) return target->runs_on(gpu);
  const std::string family = after(lower(name), "gfx");
  const std::string major = major_of(gpu);
  if (!family.empty() && family.size() <= 2 && all_digits(family)) return family == major;
  if (glob_matches("[0-9]*[-_][0-9]", family))
    return replace_all(family, "_", "-") == fmt::format("{}-{}", major, minor_of(gpu));
  if (glob_matches("[0-9]*[0-9]x", family)) return family == major + minor_of(gpu) + "x";
  return std::nullopt;
}

bool is_rocm_package(std::string_view name) {
  return name == "rocm" || name.starts_with("rocm-sdk-") || is_device_package(name);
}

bool is_device_package(std::string_view name) {
  return has(name, device_infix);
}

bool is_needed_on(std::string_view package, const Archs& gpus) {
  if (gpus.empty() || !is_device_package(package)) return true;
  const std::string target = "gfx" + after(package, device_infix);
  return std::ranges::any_of(
      gpus, [&](const Arch& gpu) { return gfx_name_covers(target, gpu).value_or(true); });
}

bool is_device_extra(std::string_view extra) {
  return extra.ends_with(all_devices_extra) || has(extra, "device-gfx");
}

}  // namespace provision
