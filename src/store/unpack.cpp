#include "store/unpack.h"

#include <set>
#include <unordered_map>

#include "util/error.h"
#include "util/hash.h"
#include "util/volume.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

/// A member this large is inflated as its bytes come in, and ahead of others, since it takes
/// one thread the longest.
constexpr uint64_t large_member = 16U << 20U;
constexpr uint64_t batch_bytes = 2U << 20U;
constexpr size_t batch_files = 64;
constexpr uint64_t flush_bytes = 16U << 20U;

}  // namespace

Unpacker::Unpacker(const ByteSource& source, const fs::path& tree, ThreadPool& pool)
    : zip_(source), tree_(tree), tasks_(pool) {
  result_.dist_info = find_dist_info(zip_);
  result_.files.resize(zip_.members().size());
  std::set<std::string_view> folders{""};
  for (const ZipMember& member : zip_.members()) {
    if (member.folder) continue;
    Placement::of(member.name);
    if (const size_t slash = member.name.rfind('/'); slash != std::string::npos)
      folders.insert(std::string_view(member.name).substr(0, slash));
  }
  require_space(tree, zip_.unpacked_size(), "unpacking it");
  for (const std::string_view folder : folders) make_folders(tree / folder);
}

void Unpacker::extract(size_t index) {
  const ZipMember& member = zip_.members()[index];
  if (member.folder) {
    zip_.extract(member, [](std::string_view /*chunk*/) {});
    return;
  }
  const File file =
      File::create(fmt::format("{}/{}", tree_.native(), member.name), member.executable);
  Sha256 hash;
  uint64_t written = 0;
  uint64_t flushed = 0;
  zip_.extract(member, [&](std::string_view chunk) {
    hash.update(chunk);
    file.write(chunk);
    written += chunk.size();
    if (written - flushed < flush_bytes) return;
    file.start_flush(flushed, written - flushed);
    flushed = written;
  });
  result_.files[index] = {member.name, hash.finish(), stamp_of(file)};
}

void Unpacker::advance(uint64_t bytes) {
  const auto& members = zip_.members();
  while (next_ < members.size()) {
    const size_t first = next_;
    const bool large = members[first].packed_size >= large_member;
    size_t end = first + 1;
    while (!large && end < members.size() && end - first < batch_files &&
           members[end].end - members[first].offset < batch_bytes)
      ++end;
    if (bytes < (large ? members[first].offset : members[end - 1].end)) return;
    tasks_.add(
        [this, first, end] {
          for (size_t i = first; i < end; ++i) extract(i);
        },
        large);
    next_ = end;
  }
}

Unpacked Unpacker::finish() {
  advance(UINT64_MAX);
  tasks_.wait();
  std::erase_if(result_.files, [](const FileEntry& file) { return file.path.empty(); });
  std::sort(result_.files.begin(), result_.files.end(),
            [](const FileEntry& a, const FileEntry& b) { return a.path < b.path; });

  const auto text_of = [&](const char* name) {
    const ZipMember* member = zip_.find(fmt::format("{}/{}", result_.dist_info, name));
    return member == nullptr ? "" : zip_.read(*member);
  };
  Metadata::parse(text_of("METADATA"));
  parse_entry_points(text_of("entry_points.txt"));
  if (const std::string version = Headers(text_of("WHEEL")).first("wheel-version");
      Version::of(version).part(0) > 1) {
    throw Error(Code::integrity,
                fmt::format("it has wheel format {}, and only 1.x is supported", version),
                "upgrade provision");
  }
  std::unordered_map<std::string, std::string> recorded;
  for (FileEntry& file : parse_record(text_of("RECORD")))
    recorded[std::move(file.path)] = std::move(file.sha256);
  for (const FileEntry& file : result_.files) {
    const auto found = recorded.find(file.path);
    if (found != recorded.end() && !found->second.empty() && found->second != file.sha256)
      ++result_.wrong_record_hashes;
  }
  return std::move(result_);
}

}  // namespace provision
