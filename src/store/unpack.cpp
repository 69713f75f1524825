#include "store/unpack.h"

#include <set>
#include <unordered_map>

#include "util/error.h"
#include "util/relay.h"
#include "util/volume.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

/// A member this large is inflated as its bytes come in, and ahead of others, since it takes
/// one thread the longest.
constexpr uint64_t large_member = 16U << 20U;
constexpr uint64_t batch_bytes = 2U << 20U;
constexpr size_t batch_files = 64;
/// With more, the network or the disk is the limit, and the page cache costs no time.
constexpr unsigned few_cpus = 4;
/// Bounds memory: each thread may hold a Relay.
constexpr unsigned most_threads = 24;

}  // namespace

UnpackPool::UnpackPool(const Resources& resources)
    // Some threads wait for the bytes of a large member.
    : threads(resources.threads(std::min(resources.cpus + 2, most_threads))),
      cpus(resources.threads(std::min(resources.cpus, most_threads))),
      helpers(resources.threads(2 * most_threads) == 2 * most_threads ? 2 : 0),
      route(resources.cpus <= few_cpus ? BulkWriter::Route::direct : BulkWriter::Route::cached) {}

Unpacker::Unpacker(const ByteReader& source, const fs::path& tree, UnpackPool& pool,
                   UnpackOptions options)
    : pool_(pool), options_(options), zip_(source), tree_(tree), tasks_(pool.threads) {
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
    zip_.extract(member, {[](std::string_view /*chunk*/) {}});
    return;
  }
  File file = File::create(fmt::format("{}/{}", tree_.native(), member.name), member.executable);
  const bool is_hashed = options_.hashing == Hashing::every_file || member.size <= largest_hashed;
  Sha256 hash;
  uint64_t checksum = 0;
  const ChunkSink digest = [&](std::string_view chunk) {
    if (is_hashed) {
      hash.update(chunk);
    } else {
      checksum = update_crc64(checksum, chunk);
    }
  };
  if (member.size >= large_member) {
    extract_large(member, file, digest, is_hashed);
  } else {
    zip_.extract(member, {[&](std::string_view chunk) {
                   digest(chunk);
                   file.write(chunk);
                 }});
    if (options_.expects_flush && member.size >= batch_bytes) file.start_flush();
  }
  result_.files[index] = {.path = member.name,
                          .sha256 = is_hashed ? hash.finish() : "",
                          .stamp = stamp_of(file),
                          .checksum = is_hashed ? std::nullopt : std::optional(checksum)};
  file.close();
}

BulkWriter Unpacker::writer_for(const File& file) const {
  if (options_.expects_flush) return {file, pool_.route};
  // An urgent wheel has Python code, whose first import would read its libraries back from disk.
  if (pool_.route == BulkWriter::Route::direct && !options_.is_urgent)
    return {file, pool_.allowance};
  return {file, BulkWriter::Route::lazy};
}

void Unpacker::extract_large(const ZipMember& member, const File& file, const ChunkSink& digest,
                             bool is_costly) const {
  BulkWriter writer = writer_for(file);
  // A checksum is cheapest on the thread that has just made the bytes.
  Relay relay({[&](std::string_view block) { writer.write(block); }, digest},
              is_costly ? pool_.helpers : std::min(pool_.helpers, 1U));
  zip_.extract(member, {[&](std::string_view chunk) { relay.filled(chunk.size()); },
                        [&] { return relay.room(); }});
  relay.finish();
}

void Unpacker::advance(uint64_t bytes) {
  const auto& members = zip_.members();
  while (next_ < members.size()) {
    const size_t first = next_;
    const bool large = members[first].size >= large_member;
    size_t end = first + 1;
    while (!large && end < members.size() && end - first < batch_files &&
           members[end].size < large_member &&
           members[end].end - members[first].offset < batch_bytes)
      ++end;
    if (bytes < (large ? members[first].offset : members[end - 1].end)) return;
    tasks_.add(
        [this, first, end] {
          for (size_t i = first; i < end; ++i) extract(i);
        },
        (options_.is_urgent ? Zip::most_unpacked_bytes : 0) + (large ? members[first].size : 0));
    next_ = end;
  }
}

Unpacked Unpacker::finish() {
  advance(UINT64_MAX);
  tasks_.wait();
  std::erase_if(result_.files, [](const FileEntry& file) { return file.path.empty(); });
  std::ranges::sort(result_.files,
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
  settle_hashes(parse_record(text_of("RECORD")));
  return std::move(result_);
}

void Unpacker::settle_hashes(const FileEntries& record) {
  std::unordered_map<std::string_view, const FileEntry*> claims;
  for (const FileEntry& claim : record) {
    if (!claim.sha256.empty()) claims[claim.path] = &claim;
  }
  const auto is_contradicted = [&](const FileEntry& file) {
    const auto claim = claims.find(file.path);
    if (claim == claims.end()) return false;
    return file.checksum ? claim->second->stamp.size != file.stamp.size
                         : claim->second->sha256 != file.sha256;
  };
  const bool is_believed = std::ranges::none_of(result_.files, is_contradicted);

  std::vector<FileEntry*> unhashed;
  for (FileEntry& file : result_.files) {
    if (!file.checksum) continue;
    if (is_believed && claims.contains(file.path)) {
      file.sha256 = claims[file.path]->sha256;
    } else {
      unhashed.push_back(&file);
    }
  }
  parallel_for(unhashed.size(), pool_.cpus, [&](size_t i) {
    unhashed[i]->sha256 = sha256_of_file(tree_ / unhashed[i]->path);
    unhashed[i]->checksum.reset();
  });
  if (!is_believed)
    result_.wrong_record_hashes = std::ranges::count_if(result_.files, is_contradicted);
}

}  // namespace provision
