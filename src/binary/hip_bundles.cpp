#include "binary/hip_bundles.h"

#include <zstd.h>

#include <memory>

#include "util/encoding.h"
#include "util/json.h"

namespace provision {
namespace {

constexpr std::string_view plain_magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view compressed_magic = "CCOB";
constexpr uint16_t zstd_method = 1;
constexpr size_t most_bundle_entries = 256;
constexpr size_t most_hip_targets = 256;
constexpr size_t most_hip_target_sets = 1024;
/// Each that is compressed costs the unpacking of a block.
constexpr size_t most_bundles = 20'000;
constexpr size_t longest_entry_list = 32'768;
/// LLVM compresses with a window of up to 128 MiB. Only as much of it is touched as is unpacked.
constexpr int largest_window_log = 27;

struct HipBundle {
  Archs targets;
  /// One of its entries is for a target that is not known here.
  bool has_unknown = false;
  uint64_t size = 0;
};

/// An id is like "hipv4-amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-".
void add_entry(std::string_view id, HipBundle& bundle) {
  if (id.starts_with("host-")) return;
  const std::string rest = after(id, "-amd-amdhsa-");
  // The triple's fourth part is empty, left out or "unknown".
  const bool has_fourth = rest.starts_with('-') || rest.starts_with("unknown-");
  const auto target = Arch::parse(has_fourth ? after(rest, "-") : rest);
  if (target && Backend::rocm("").serves(*target)) {
    bundle.targets.push_back(*target);
  } else {
    bundle.has_unknown = true;
  }
}

/// A count, and for each entry an offset, a size, and an id with its length. Nothing if the bytes
/// end within that list.
std::optional<HipBundle> read_plain_bundle(std::string_view bytes) {
  constexpr size_t entry_header = 24;
  if (!bytes.starts_with(plain_magic) || bytes.size() < plain_magic.size() + 8) return std::nullopt;
  const auto count = load<uint64_t>(bytes, plain_magic.size());
  if (count > most_bundle_entries) return std::nullopt;
  HipBundle bundle;
  uint64_t at = plain_magic.size() + 8;
  for (uint64_t i = 0; i < count; ++i) {
    if (bytes.size() - at < entry_header) return std::nullopt;
    const auto offset = load<uint64_t>(bytes, at);
    const auto size = load<uint64_t>(bytes, at + 8);
    const auto id_length = load<uint64_t>(bytes, at + 16);
    at += entry_header;
    if (id_length > std::min(bytes.size() - at, longest_entry_list) || offset + size < offset)
      return std::nullopt;
    add_entry(bytes.substr(at, id_length), bundle);
    at += id_length;
    bundle.size = std::max(bundle.size, offset + size);
  }
  bundle.size = std::max(bundle.size, at);
  return bundle;
}

class BundleUnpacker {
 public:
  BundleUnpacker() {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, largest_window_log);
  }

  /// After the magic come a version and a method. Versions 2 and 3 then state the whole size, in 32
  /// and 64 bits. The unpacked size and a hash end the header.
  std::optional<HipBundle> read(std::string_view bytes) {
    constexpr std::array<size_t, 3> header_sizes{20, 24, 32};
    if (bytes.size() < header_sizes.back()) return std::nullopt;
    const auto version = load<uint16_t>(bytes, 4);
    if (version < 1 || version > header_sizes.size() || load<uint16_t>(bytes, 6) != zstd_method)
      return std::nullopt;
    const size_t header = header_sizes.at(version - 1);
    const std::string_view frame = bytes.substr(header);
    uint64_t size = version == 2 ? load<uint32_t>(bytes, 8) : load<uint64_t>(bytes, 8);
    if (version == 1) {
      const size_t length = ZSTD_findFrameCompressedSize(frame.data(), frame.size());
      size = ZSTD_isError(length) != 0 ? 0 : header + length;
    }
    if (size <= header || size > bytes.size()) return std::nullopt;
    std::optional<HipBundle> bundle = read_plain_bundle(start_of(frame.substr(0, size - header)));
    if (bundle) bundle->size = size;
    return bundle;
  }

 private:
  /// Empty if the frame is damaged.
  std::string_view start_of(std::string_view frame) {
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    ZSTD_inBuffer in{frame.data(), frame.size(), 0};
    ZSTD_outBuffer out{start_.data(), start_.size(), 0};
    if (ZSTD_isError(ZSTD_decompressStream(context_.get(), &out, &in)) != 0) return {};
    return {start_.data(), out.pos};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string start_ = std::string(longest_entry_list, '\0');
};

}  // namespace

void read_hip_bundles(std::string_view section, Fatbin& fatbin) {
  BundleUnpacker unpacker;
  Archs all;
  for (size_t count = 0;; ++count) {
    section.remove_prefix(std::min(section.find_first_not_of('\0'), section.size()));
    if (section.empty()) return;
    const std::optional<HipBundle> bundle =
        section.starts_with(compressed_magic) ? unpacker.read(section) : read_plain_bundle(section);
    if (!bundle || bundle->size > section.size()) break;
    for (const Arch& target : bundle->targets) add_unique(all, target);
    if (count == most_bundles || all.size() > most_hip_targets ||
        fatbin.containers.size() >= most_hip_target_sets)
      break;
    if (bundle->has_unknown) fatbin.partly_unread = true;
    if (!bundle->targets.empty()) ++fatbin.containers[GpuCode::of_hip_targets(bundle->targets)];
    section.remove_prefix(bundle->size);
  }
  fatbin.partly_unread = true;
}

Strings read_kpack_names(std::string_view section) {
  // That also bounds how deeply it can nest.
  constexpr size_t longest = 2048;
  const Json marker = Json::from_msgpack(section.substr(0, longest), false, false);
  Strings names;
  for (const Json& path : member(marker, "kpack_search_paths")) {
    if (path.is_string()) add_unique(names, after_last(path.get<std::string>(), '/'));
  }
  return names;
}

}  // namespace provision
