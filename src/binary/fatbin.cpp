#include "binary/fatbin.h"

#include "spec/cuda.h"
#include "spec/version.h"
#include "util/encoding.h"

namespace provision {
namespace {

constexpr uint32_t container_magic = 0xBA55ED50;
constexpr uint16_t ptx_kind = 1;
constexpr uint16_t cubin_kind = 2;
/// Several images that `nvcc --concat` has compressed as one.
constexpr uint16_t concatenated_kind = 0x100;
constexpr uint64_t zstd_flag = 0x8000;
constexpr uint64_t arch_specific_flag = 0x100000;
constexpr uint64_t family_flag = 0x200000;
constexpr size_t least_header = 48;
constexpr size_t usual_header = 64;
constexpr size_t most_targets = 64;
constexpr size_t most_target_sets = 1024;

Error malformed_fatbin() {
  return {Code::integrity, "its GPU code (.nv_fatbin) is truncated or malformed"};
}

uint64_t aligned(uint64_t offset) {
  return (offset + 7) / 8 * 8;
}

/// The length of a concatenated image's header, which does not state it. Two texts may follow its
/// fixed part: a name, and the compiler's options. Nothing if it overruns.
std::optional<uint64_t> member_length(std::string_view member) {
  if (member.size() < usual_header) return std::nullopt;
  uint64_t end = usual_header;
  for (const uint64_t field : {uint64_t{32}, uint64_t{load<uint32_t>(member, 20)}}) {
    if (field == 0) continue;
    if (field + 8 > member.size()) return std::nullopt;
    const uint64_t start = load<uint32_t>(member, field);
    if (start != 0) end = std::max(end, aligned(start + load<uint32_t>(member, field + 4) + 1));
  }
  return end <= member.size() ? std::optional(end) : std::nullopt;
}

/// Reads the entries of one container.
class ContainerReader {
 public:
  explicit ContainerReader(Fatbin& fatbin) : fatbin_(fatbin) {}

  void read(std::string_view entries) {
    while (!entries.empty()) {
      if (entries.size() < least_header) throw malformed_fatbin();
      const auto header_size = load<uint32_t>(entries, 4);
      const auto payload_size = load<uint64_t>(entries, 8);
      if (header_size < least_header || header_size > entries.size() ||
          payload_size > entries.size() - header_size)
        throw malformed_fatbin();
      const std::string_view header = entries.substr(0, header_size);
      const bool zstd = (load<uint64_t>(header, 40) & zstd_flag) != 0;
      const bool concatenated = load<uint16_t>(header, 0) == concatenated_kind;
      if (!(concatenated ? add_members(header, zstd) : add_image(header, zstd)))
        fatbin_.partly_unread = true;
      entries.remove_prefix(header_size + payload_size);
    }
    code_.merge({});
    if (!code_.empty()) ++fatbin_.containers[code_];
  }

 private:
  /// False if it is of an unknown kind.
  bool add_image(std::string_view header, bool zstd) {
    const auto kind = load<uint16_t>(header, 0);
    const auto number = load<uint32_t>(header, 28);
    const auto flags = load<uint64_t>(header, 40);
    if ((kind != ptx_kind && kind != cubin_kind) || number < 10 || number > 999) return false;
    Arch arch{static_cast<int>(number)};
    if ((flags & family_flag) != 0) arch.suffix = 'f';
    if ((flags & arch_specific_flag) != 0) arch.suffix = 'a';
    const auto list = kind == ptx_kind ? &GpuCode::portable : &GpuCode::native;
    add_unique(code_.*list, arch);
    if (!zstd) add_unique(fatbin_.without_zstd.*list, arch);
    if ((code_.*list).size() > most_targets || (fatbin_.without_zstd.*list).size() > most_targets)
      throw malformed_fatbin();
    if (kind == ptx_kind)
      fatbin_.ptx_cuda = newer_of(
          fatbin_.ptx_cuda, cuda_of_ptx(load<uint16_t>(header, 26), load<uint16_t>(header, 24)));
    return true;
  }

  /// A count, a size, and then a header for each image. False if they are not as expected.
  bool add_members(std::string_view header, bool zstd) {
    if (header.size() < usual_header + 8) return false;
    std::string_view members = header.substr(usual_header + 8);
    for (auto count = load<uint32_t>(header, usual_header); count > 0; --count) {
      const auto length = member_length(members);
      if (!length || !add_image(members, zstd)) return false;
      members.remove_prefix(*length);
    }
    return true;
  }

  Fatbin& fatbin_;
  GpuCode code_;
};

uint64_t count_serving(const Fatbin& fatbin, const Arch& gpu) {
  uint64_t total = 0;
  for (const auto& [code, count] : fatbin.containers) total += code.runs_on(gpu) ? count : 0;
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
    if (load<uint32_t>(section, at) != container_magic) {
      fatbin.partly_unread = true;
      break;
    }
    if (section.size() - at < 16) throw malformed_fatbin();
    const uint64_t start = at + load<uint16_t>(section, at + 6);
    const auto size = load<uint64_t>(section, at + 8);
    if (start < at + 16 || start > section.size() || size > section.size() - start)
      throw malformed_fatbin();
    ContainerReader(fatbin).read(section.substr(start, size));
    if (fatbin.containers.size() > most_target_sets) throw malformed_fatbin();
    at = aligned(start + size);
  }
  fatbin.without_zstd.merge({});
  const GpuCode all = fatbin.all_targets();
  if (all.native.size() + all.portable.size() > 2 * most_targets) throw malformed_fatbin();
  return fatbin;
}

GpuCode Fatbin::all_targets() const {
  GpuCode all;
  for (const auto& [code, count] : containers) all.merge(code);
  return all;
}

double Fatbin::share(const Arch& gpu) const {
  GpuCode all = all_targets().part_for(gpu);
  append(all.native, all.portable);
  const uint64_t own = count_serving(*this, gpu);
  uint64_t best = std::max<uint64_t>(own, 1);
  for (const Arch& arch : all.native) {
    Arch served = arch;
    served.suffix = 0;
    best = std::max(best, count_serving(*this, served));
  }
  return static_cast<double>(own) / static_cast<double>(best);
}

}  // namespace provision
