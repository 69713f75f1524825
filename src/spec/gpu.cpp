#include "spec/gpu.h"

#include <fmt/format.h>

#include <array>

#include "util/cursor.h"

namespace provision {
namespace {

struct Family {
  int capability;
  /// Globs over the name in lower case, without spaces, dashes and brand words.
  const char* patterns;
};

/// The one table of GPU names. The first match wins.
const std::vector<Family>& families() {
  static const std::vector<Family> table{
      {60, "p100"},
      {61, "p4 p40 gtx10[5-8]0* 10[5-8]0 10[5-8]0ti"},
      {70, "v100 v100[sdx] v100dx titanv"},
      {75, "t4 t4g t[46]00 t1000 rtx20[6-8]0* 20[6-8]0 2080ti gtx16[56]0* quadrortx* titanrtx"},
      {80, "a100 a100[dx] a100dx a800 a800d a30"},
      {86,
       "a10 a10g a16 a2 a40 rtxa[1-6][05]00 rtxa400 a[1-6][05]00 rtx30[5-9]0* 30[5-9]0 30[5-9]0ti"},
      {87, "orin* agxorin"},
      {89, "l2 l4 l20 l40 l40s rtx40[5-9]0* 40[5-9]0 40[5-9]0ti rtx*ada* 6000ada"},
      {90, "h100 h100l h100xm h200 h200x h800 h20 gh200"},
      {100, "b100 b200 gb200"},
      {103, "b300 gb300"},
      {107, "rubin"},
      {110, "thor agxthor"},
      {120, "rtx50[5-9]0* 50[5-9]0 50[5-9]0ti rtxpro[1-6]* rtx6000d"},
      {121, "gb10 dgxspark"},
  };
  return table;
}

}  // namespace

std::optional<Arch> Arch::parse(std::string_view text) {
  const std::string lowered = lower(trim(text));
  Cursor cursor{lowered};
  cursor.accept_any({"sm_", "sm", "compute_"});
  const std::string digits = cursor.take_dotted();
  if (has(digits, ".") && digits.find('.') + 2 != digits.size()) return std::nullopt;
  const uint64_t number = to_number(replace_all(digits, ".", "")).value_or(0);
  const std::string_view suffix = cursor.accept_any({"a", "f"});
  if (number < 20 || number > 999 || !cursor.done()) return std::nullopt;
  return Arch{static_cast<int>(number), suffix.empty() ? '\0' : suffix[0]};
}

std::string Arch::str() const {
  return suffix == 0 ? std::to_string(number) : std::to_string(number) + suffix;
}

std::string Arch::dotted() const {
  return str().insert(std::to_string(number).size() - 1, ".");
}

bool Arch::cubin_runs_on(int gpu) const {
  return suffix == 'a' ? gpu == number : gpu / 10 == number / 10 && gpu >= number;
}

bool Arch::ptx_runs_on(int gpu) const {
  return suffix == 0 ? gpu >= number : cubin_runs_on(gpu);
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

bool GpuCode::has_cubin_for(int gpu) const {
  return std::ranges::any_of(cubin, [&](const Arch& arch) { return arch.cubin_runs_on(gpu); });
}

bool GpuCode::runs_on(int gpu) const {
  return has_cubin_for(gpu) ||
         std::ranges::any_of(ptx, [&](const Arch& arch) { return arch.ptx_runs_on(gpu); });
}

void GpuCode::merge(const GpuCode& other) {
  append(cubin, other.cubin);
  append(ptx, other.ptx);
  sort_unique(cubin);
  sort_unique(ptx);
}

GpuCode usable_on(GpuCode code, int gpu, std::string_view cuda) {
  const auto is_jetson = [](int capability) {
    return includes(std::array{53, 62, 72, 87, 101}, capability);
  };
  // From CUDA 13.2 on, Orin is like the other GPUs of its generation.
  const bool apart = is_jetson(gpu) && !(gpu == 87 && Version::of(cuda) >= Version::of("13.2"));
  std::erase_if(code.cubin, [&](const Arch& arch) {
    return arch.number != gpu && (apart || is_jetson(arch.number));
  });
  return code;
}

std::string GpuCode::describe() const {
  Strings parts;
  for (const Arch& arch : cubin) parts.push_back(fmt::format("sm_{}", arch.str()));
  for (const Arch& arch : ptx) parts.push_back(fmt::format("PTX {}", arch.str()));
  return join(parts, ", ");
}

std::optional<int> capability_of_model(std::string_view model) {
  Strings parts = words(lower(model), " -_");
  std::erase_if(parts, [](const std::string& part) {
    return includes(Strings{"nvidia", "geforce", "tesla", "jetson", "grid"}, part);
  });
  const auto is_form = [](const std::string& part) {
    return std::ranges::any_of(words("sxm* pcie nvl hbm* ac 3e *[0-9]gb [0-9]*g"),
                               [&](const std::string& form) { return glob_matches(form, part); });
  };
  std::erase_if(parts, is_form);
  // A share of a GPU, as in A10-24Q, A100-1-5C and "A100 MIG 1g.5gb", has the whole one's
  // capability.
  const auto is_profile = [](const std::string& part) {
    return std::ranges::any_of(
        words("mig [1-7] [0-9][qcab] [0-9][0-9][qcab] 1[0-9][0-9]c [1-7]g.*"),
        [&](const std::string& form) { return glob_matches(form, part); });
  };
  while (parts.size() > 1 && is_profile(parts.back())) parts.pop_back();
  const std::string name = join(parts, "");
  for (const Family& family : families()) {
    if (std::ranges::any_of(words(family.patterns), [&](const std::string& pattern) {
          return glob_matches(pattern, name);
        }))
      return family.capability;
  }
  return std::nullopt;
}

const std::vector<GpuModel>& common_gpus() {
  static const std::vector<GpuModel> models = [] {
    std::vector<GpuModel> list;
    for (const char* name :
         {"V100", "T4", "A100", "RTX 3090", "L40S", "H100", "B200", "B300", "RTX 5090"}) {
      list.push_back({name, capability_of_model(name).value_or(0)});
    }
    return list;
  }();
  return models;
}

}  // namespace provision
