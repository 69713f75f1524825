#include "spec/gpu.h"

#include <fmt/format.h>

#include <array>

namespace provision {
namespace {

struct Family {
  Arch arch;
  /// Globs over the name in lower case, without spaces, dashes and brand words.
  const char* patterns;
};

/// The one table of GPU names. The first match wins.
const std::vector<Family>& families() {
  static const std::vector<Family> table{
      {{60}, "p100"},
      {{61}, "p4 p40 gtx10[5-8]0* 10[5-8]0 10[5-8]0ti"},
      {{70}, "v100 v100[sdx] v100dx titanv"},
      {{75}, "t4 t4g t[46]00 t1000 rtx20[6-8]0* 20[6-8]0 2080ti gtx16[56]0* quadrortx* titanrtx"},
      {{80}, "a100 a100[dx] a100dx a800 a800d a30"},
      {{86},
       "a10 a10g a16 a2 a40 rtxa[1-6][05]00 rtxa400 a[1-6][05]00 rtx30[5-9]0* 30[5-9]0 30[5-9]0ti"},
      {{87}, "orin* agxorin"},
      {{89}, "l2 l4 l20 l40 l40s rtx40[5-9]0* 40[5-9]0 40[5-9]0ti rtx*ada* 6000ada"},
      {{90}, "h100 h100l h100xm h200 h200x h800 h20 gh200"},
      {{100}, "b100 b200 gb200"},
      {{103}, "b300 gb300"},
      {{107}, "rubin"},
      {{110}, "thor agxthor"},
      {{120}, "rtx50[5-9]0* 50[5-9]0 50[5-9]0ti rtxpro[1-6]* rtx6000d"},
      {{121}, "gb10 dgxspark"},
      {Arch::gfx(0x900), "mi25"},
      {Arch::gfx(0x906), "mi50 mi60"},
      {Arch::gfx(0x908), "mi100"},
      {Arch::gfx(0x90a), "mi210 mi250 mi250x"},
      {Arch::gfx(0x942), "mi300 mi300[ax] mi325 mi325x"},
      {Arch::gfx(0x950), "mi35[05] mi35[05]x"},
      {Arch::gfx(0x1010), "rx5700*"},
      {Arch::gfx(0x1030), "rx6[89]00* rx6950* prow6800 w6800 prov620 v620"},
      {Arch::gfx(0x1031), "rx67[05]0*"},
      {Arch::gfx(0x1032), "rx66[05]0* prow6600 w6600"},
      {Arch::gfx(0x1034), "rx6500*"},
      {Arch::gfx(0x1100), "rx7900* 7900xt 7900xtx prow7[89]00 w7[89]00"},
      {Arch::gfx(0x1101), "rx7[78]00* prow7700 w7700 prov710 v710"},
      {Arch::gfx(0x1102), "rx7600*"},
      {Arch::gfx(0x1151), "ryzenaimax* strixhalo"},
      {Arch::gfx(0x1200), "rx9060*"},
      {Arch::gfx(0x1201), "rx9070* aipror9700 r9700"},
      {Arch::gfx(0x1250), "mi450"},
      {Arch::xpu(), "arc arc[ab][0-9]* arcpro* max1[0-9][05]0"},
  };
  return table;
}

}  // namespace

bool GpuCode::has_native_for(const Arch& gpu) const {
  return std::ranges::any_of(native, [&](const Arch& arch) { return arch.runs_on(gpu); });
}

bool GpuCode::runs_on(const Arch& gpu) const {
  return has_native_for(gpu) ||
         std::ranges::any_of(portable, [&](const Arch& arch) { return arch.compiles_for(gpu); });
}

bool GpuCode::names(const Arch& gpu) const {
  return std::ranges::count(native, gpu.processor(), &Arch::processor) > 0;
}

void GpuCode::merge(const GpuCode& other) {
  append(native, other.native);
  append(portable, other.portable);
  sort_unique(native);
  sort_unique(portable);
}

GpuCode GpuCode::part_for(const Backend& backend) const {
  const auto is_usable = [&](const Arch& arch) { return backend.serves(arch); };
  return {those(native, is_usable), those(portable, is_usable)};
}

GpuCode GpuCode::part_for(const Arch& gpu) const {
  const auto is_vendors = [&](const Arch& arch) { return arch.is_of_same_vendor(gpu); };
  return {those(native, is_vendors), those(portable, is_vendors)};
}

Archs GpuCode::hip_targets() const {
  GpuCode hip = part_for(Backend::rocm(""));
  append(hip.native, hip.portable);
  return hip.native;
}

GpuCode GpuCode::of_hip_targets(const Archs& targets) {
  GpuCode code;
  code.merge({those(targets, std::not_fn(&Arch::is_portable)), those(targets, &Arch::is_portable)});
  return code;
}

GpuCode GpuCode::as_in_key() const {
  if (hip_targets().empty()) return *this;
  GpuCode code;
  if (!cuda_part().empty() || !portable.empty()) return code;
  for (const Arch& target : native) code.merge({target.processors()});
  return code;
}

GpuCode usable_on(GpuCode code, const Arch& gpu, std::string_view cuda) {
  const auto is_jetson = [](const Arch& arch) {
    return includes(std::array{53, 62, 72, 87, 101}, arch.number);
  };
  // From CUDA 13.2 on, Orin is like the other GPUs of its generation.
  const bool apart =
      is_jetson(gpu) && !(gpu.number == 87 && Version::of(cuda) >= Version::of("13.2"));
  std::erase_if(code.native, [&](const Arch& arch) {
    return arch.number != gpu.number && (apart || is_jetson(arch));
  });
  return code;
}

std::string GpuCode::describe() const {
  Strings parts = each_of(native, &Arch::label);
  for (const Arch& arch : portable)
    parts.push_back(arch.runs_cuda() ? "PTX " + arch.str() : "SPIR-V");
  return join(parts, ", ");
}

std::string GpuModel::describe() const {
  const std::string label = arch.processor().label();
  return name.empty() ? label : fmt::format("{}, {}", name, label);
}

Archs GpuHost::archs() const {
  Archs all = each_of(gpus, [](const GpuModel& gpu) { return gpu.arch.processor(); });
  sort_unique(all);
  return all;
}

GpuHost GpuHost::part_for(const Backend& backend) const {
  GpuHost part = *this;
  std::erase_if(part.gpus, [&](const GpuModel& gpu) { return !backend.serves(gpu.arch); });
  return part;
}

GpuHost GpuHost::cuda_part() const {
  GpuHost part = *this;
  std::erase_if(part.gpus, [](const GpuModel& gpu) { return !gpu.arch.runs_cuda(); });
  return part;
}

Backend GpuHost::other_backend() const {
  return gpus.empty() ? Backend() : Backend::needed_by(gpus[0].arch);
}

std::optional<Arch> arch_of_model(std::string_view model) {
  Strings parts = words(lower(model), " -_");
  std::erase_if(parts, [](const std::string& part) {
    return includes(Strings{"nvidia", "geforce", "tesla", "jetson", "grid", "amd", "radeon",
                            "instinct", "intel"},
                    part);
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
      return family.arch;
  }
  return std::nullopt;
}

const std::vector<GpuModel>& common_gpus() {
  static const std::vector<GpuModel> models = [] {
    std::vector<GpuModel> list;
    for (const char* name :
         {"V100", "T4", "A100", "RTX 3090", "L40S", "H100", "B200", "B300", "RTX 5090", "MI250",
          "MI300X", "MI355X", "RX 7900 XTX", "RX 9070", "Arc B580"})
      list.push_back({name, arch_of_model(name).value()});
    return list;
  }();
  return models;
}

std::vector<GpuModel> common_gpus_for(const Backend& backend) {
  const GpuHost all{common_gpus()};
  return (backend.empty() ? all.cuda_part() : all.part_for(backend)).gpus;
}

bool is_common(const Arch& gpu) {
  return std::ranges::count(common_gpus(), gpu.processor(), &GpuModel::arch) > 0;
}

}  // namespace provision
