#include "binary/fatbin.h"

#include "spec/cuda.h"
#include "spec/version.h"
#include "util/encoding.h"

namespace provision {
namespace {

constexpr uint32_t container_magic = 0xBA55ED50;
constexpr uint16_t ptx_kind = 1;
constexpr uint16_t cubin_kind = 2;
constexpr uint64_t arch_specific_flag = 0x100000;
constexpr uint64_t family_flag = 0x200000;
constexpr size_t most_targets = 64;
constexpr size_t most_target_sets = 1024;
constexpr double stray_share = 0.1;

Error malformed_fatbin() {
  return {Code::integrity, "its GPU code (.nv_fatbin) is truncated or malformed"};
}

GpuCode read_entries(std::string_view entries, std::string& ptx_cuda) {
  GpuCode code;
  while (!entries.empty()) {
    if (entries.size() < 48) throw malformed_fatbin();
    const auto kind = load<uint16_t>(entries, 0);
    const auto header_size = load<uint32_t>(entries, 4);
    const auto payload_size = load<uint64_t>(entries, 8);
    if (header_size < 48 || header_size > entries.size() ||
        payload_size > entries.size() - header_size)
      throw malformed_fatbin();
    if (kind == ptx_kind || kind == cubin_kind) {
      const auto number = load<uint32_t>(entries, 28);
      const auto flags = load<uint64_t>(entries, 40);
      Arch arch{static_cast<int>(number)};
      if ((flags & family_flag) != 0) arch.suffix = 'f';
      if ((flags & arch_specific_flag) != 0) arch.suffix = 'a';
      Archs& list = kind == ptx_kind ? code.ptx : code.cubin;
      if (number < 10 || number > 999 || list.size() > most_targets) throw malformed_fatbin();
      add_unique(list, arch);
      if (kind == ptx_kind)
        ptx_cuda = newer_of(ptx_cuda,
                            cuda_of_ptx(load<uint16_t>(entries, 26), load<uint16_t>(entries, 24)));
    }
    entries.remove_prefix(header_size + payload_size);
  }
  code.merge({});
  return code;
}

uint64_t count_serving(const Fatbin& fatbin, int gpu, bool with_ptx) {
  uint64_t total = 0;
  for (const auto& [code, count] : fatbin.containers)
    total += (with_ptx ? code.runs_on(gpu) : code.has_cubin_for(gpu)) ? count : 0;
  return total;
}

}  // namespace

Fatbin Fatbin::parse(std::string_view section) {
  Fatbin fatbin;
  for (uint64_t at = 0; at + 8 <= section.size();) {
    if (load<uint64_t>(section, at) == 0) {
      at += 8;
      continue;
    }
    if (load<uint32_t>(section, at) != container_magic || section.size() - at < 16)
      throw malformed_fatbin();
    const uint64_t start = at + load<uint16_t>(section, at + 6);
    const auto size = load<uint64_t>(section, at + 8);
    if (start < at + 16 || start > section.size() || size > section.size() - start)
      throw malformed_fatbin();
    const GpuCode code = read_entries(section.substr(start, size), fatbin.ptx_cuda);
    if (!code.empty()) ++fatbin.containers[code];
    if (fatbin.containers.size() > most_target_sets) throw malformed_fatbin();
    at = (start + size + 7) / 8 * 8;
  }
  const GpuCode all = fatbin.all_targets();
  if (all.cubin.size() + all.ptx.size() > 2 * most_targets) throw malformed_fatbin();
  return fatbin;
}

GpuCode Fatbin::all_targets() const {
  GpuCode all;
  for (const auto& [code, count] : containers) all.merge(code);
  return all;
}

double Fatbin::share(int gpu, bool with_ptx) const {
  GpuCode all = all_targets();
  append(all.cubin, all.ptx);
  uint64_t best = 1;
  for (const Arch& arch : all.cubin) best = std::max(best, count_serving(*this, arch.number, true));
  return static_cast<double>(count_serving(*this, gpu, with_ptx)) / static_cast<double>(best);
}

bool Fatbin::serves(int gpu, bool with_ptx) const {
  return share(gpu, with_ptx) > stray_share;
}

GpuCode Fatbin::served_targets() const {
  GpuCode code = all_targets();
  std::erase_if(code.cubin, [&](const Arch& arch) { return !serves(arch.number); });
  // PTX matters for the GPUs that no cubin serves, so a much later one is the test.
  std::erase_if(code.ptx, [&](const Arch& arch) {
    return !serves(arch.number) || (arch.suffix == 0 && !serves(999));
  });
  return code;
}

}  // namespace provision
