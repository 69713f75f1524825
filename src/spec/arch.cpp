#include "spec/arch.h"

#include <fmt/format.h>

#include "util/cursor.h"

namespace provision {
namespace {

constexpr std::string_view spirv_name = "amdgcnspirv";

struct GenericTarget {
  const char* name;
  std::vector<int> members;
};

const std::vector<GenericTarget>& generic_targets() {
  static const std::vector<GenericTarget> table{
      {"gfx9-generic", {0x900, 0x902, 0x904, 0x906, 0x909, 0x90c}},
      {"gfx9-4-generic", {0x942, 0x950}},
      {"gfx10-1-generic", {0x1010, 0x1011, 0x1012, 0x1013}},
      {"gfx10-3-generic", {0x1030, 0x1031, 0x1032, 0x1033, 0x1034, 0x1035, 0x1036}},
      {"gfx11-generic", {0x1100, 0x1101, 0x1102, 0x1103, 0x1150, 0x1151, 0x1152, 0x1153}},
      {"gfx12-generic", {0x1200, 0x1201}}};
  return table;
}

const GenericTarget& generic_target_of(const Arch& arch) {
  return *std::ranges::find(generic_targets(), arch.number,
                            [](const GenericTarget& target) { return target.members[0]; });
}

std::optional<Arch> parse_capability(std::string_view text) {
  Cursor cursor{text};
  cursor.accept_any({"sm_", "sm", "compute_"});
  const std::string digits = cursor.take_dotted();
  if (has(digits, ".") && digits.find('.') + 2 != digits.size()) return std::nullopt;
  const uint64_t number = to_number(replace_all(digits, ".", "")).value_or(0);
  const std::string_view suffix = cursor.accept_any({"a", "f"});
  if (number < 20 || number > 999 || !cursor.done()) return std::nullopt;
  return Arch{static_cast<int>(number), suffix.empty() ? '\0' : suffix[0]};
}

std::optional<Arch> parse_gfx_name(const std::string& name) {
  for (const GenericTarget& target : generic_targets()) {
    if (name == target.name) return Arch{target.members[0], Arch::generic, Vendor::amd};
  }
  const auto number = to_number(after(name, "gfx"), 16);
  const bool is_whole = glob_matches("gfx[6-9][0-9][0-9a-f]", name) ||
                        glob_matches("gfx[12][0-9][0-9][0-9a-f]", name);
  if (!number || !is_whole) return std::nullopt;
  return Arch::gfx(static_cast<int>(*number));
}

std::optional<Arch> parse_gfx(const std::string& text) {
  std::optional<Arch> arch = parse_gfx_name(before(text, ":"));
  if (!arch) return std::nullopt;
  for (const std::string& feature : words(after(text, ":"), ":")) {
    if (feature == "sramecc+" || feature == "sramecc-") {
      arch->sramecc = feature.ends_with('+');
    } else if (feature == "xnack+" || feature == "xnack-") {
      arch->xnack = feature.ends_with('+');
    } else {
      return std::nullopt;
    }
  }
  return arch;
}

std::string feature_text(const char* name, const std::optional<bool>& state) {
  return state ? fmt::format(":{}{}", name, *state ? '+' : '-') : "";
}

bool features_agree(const std::optional<bool>& a, const std::optional<bool>& b) {
  return !a || !b || a == b;
}

}  // namespace

std::optional<Arch> Arch::parse(std::string_view text) {
  const std::string lowered = lower(trim(text));
  if (lowered == "xpu") return xpu();
  if (lowered == spirv_name) return Arch{0, spirv, Vendor::amd};
  return lowered.starts_with("gfx") ? parse_gfx(lowered) : parse_capability(lowered);
}

std::optional<Arch> Arch::parse_gpu(std::string_view text) {
  constexpr int beyond_capabilities = 200;
  const std::optional<Arch> arch = parse(text);
  if (!arch) return std::nullopt;
  if (!arch->runs_cuda()) return arch->suffix == 0 ? arch : std::nullopt;
  return arch->number < beyond_capabilities ? std::optional(arch->processor()) : std::nullopt;
}

std::string Arch::str() const {
  if (vendor == Vendor::intel) return "xpu";
  if (runs_cuda()) return suffix == 0 ? std::to_string(number) : std::to_string(number) + suffix;
  if (suffix == spirv) return std::string(spirv_name);
  const std::string name =
      suffix == generic ? generic_target_of(*this).name : fmt::format("gfx{:x}", number);
  return name + feature_text("sramecc", sramecc) + feature_text("xnack", xnack);
}

std::string Arch::label() const {
  return runs_cuda() ? "sm_" + str() : str();
}

std::string Arch::word() const {
  return runs_cuda() ? "sm" + str() : before(str(), ":");
}

std::string Arch::dotted() const {
  return str().insert(std::to_string(number).size() - 1, ".");
}

std::string Arch::vendor_name() const {
  if (vendor == Vendor::intel) return "Intel";
  return vendor == Vendor::amd ? "AMD" : "NVIDIA";
}

Archs Arch::processors() const {
  return suffix == generic ? each_of(generic_target_of(*this).members, gfx) : Archs{processor()};
}

bool Arch::runs_on(const Arch& gpu) const {
  if (!is_of_same_vendor(gpu)) return false;
  if (runs_cuda()) {
    return suffix == 'a' ? gpu.number == number
                         : gpu.number / 10 == number / 10 && gpu.number >= number;
  }
  // Unlike NVIDIA's, AMD's code does not serve the later members of its family.
  return includes(processors(), gpu.processor()) && features_agree(sramecc, gpu.sramecc) &&
         features_agree(xnack, gpu.xnack);
}

bool Arch::compiles_for(const Arch& gpu) const {
  if (!is_of_same_vendor(gpu)) return false;
  if (runs_cuda()) return suffix == 0 ? gpu.number >= number : runs_on(gpu);
  return is_portable();
}

Strings to_strings(const Archs& archs) {
  return each_of(archs, &Arch::str);
}

Archs to_archs(const Strings& texts) {
  Archs result;
  for (const std::string& text : texts) {
    if (const auto arch = Arch::parse(text)) result.push_back(*arch);
  }
  sort_unique(result);
  return result;
}

}  // namespace provision
