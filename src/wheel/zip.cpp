#include "wheel/zip.h"

#include <sys/stat.h>

#include <unordered_set>

#include "util/encoding.h"
#include "util/text.h"

namespace provision {
namespace {

constexpr uint32_t local_magic = 0x04034b50;
constexpr uint32_t central_magic = 0x02014b50;
constexpr uint32_t descriptor_magic = 0x08074b50;
constexpr uint32_t end64_magic = 0x06064b50;
constexpr uint32_t locator_magic = 0x07064b50;
constexpr uint32_t in_zip64 = 0xFFFFFFFF;
constexpr uint64_t end_size = 22;
constexpr uint64_t local_size = 30;
constexpr uint64_t central_size = 46;
constexpr uint64_t most_read_whole = 96'000'000;

Error unsafe(const std::string& why) {
  return {Code::integrity, fmt::format("unsafe or damaged archive: {}", why),
          "do not install it; ask its publisher for a correct wheel"};
}

Error unsafe(const ZipMember& member, std::string_view why) {
  return unsafe(fmt::format("`{}` {}", member.raw_name.substr(0, 300), why));
}

struct Directory {
  uint64_t count = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
};

Directory locate_directory(const ByteReader& source) {
  const uint64_t total = source.size();
  const uint64_t start = total - std::min<uint64_t>(total, 0xFFFF + end_size + 20);
  const std::string tail = source.read(start, total - start);
  const size_t at =
      tail.size() < end_size ? std::string::npos : tail.rfind("PK\5\6", tail.size() - end_size);
  if (at == std::string::npos) {
    throw Error(Code::integrity, "not a wheel: it is no zip archive, or its end is missing",
                "check that the address is that of a whole .whl file");
  }
  if (at + end_size + load<uint16_t>(tail, at + 20) != tail.size())
    throw unsafe("data follows its end");
  Directory directory{load<uint16_t>(tail, at + 10), load<uint32_t>(tail, at + 12),
                      load<uint32_t>(tail, at + 16)};
  uint64_t end = start + at;
  if (at >= 20 && load<uint32_t>(tail, at - 20) == locator_magic) {
    const auto record_at = load<uint64_t>(tail, at - 12);
    if (record_at > end || end - record_at < 56) throw unsafe("its zip64 record is out of place");
    const std::string record = source.read(record_at, 56);
    if (load<uint32_t>(record, 0) != end64_magic) throw unsafe("its zip64 record is missing");
    directory = {load<uint64_t>(record, 32), load<uint64_t>(record, 40),
                 load<uint64_t>(record, 48)};
    end = record_at;
  }
  if (directory.count > Zip::most_members || directory.size > most_read_whole) {
    throw unsafe(fmt::format("it lists more than the limit of {} members or {}", Zip::most_members,
                             human_bytes(most_read_whole)));
  }
  if (directory.offset > end || end - directory.offset != directory.size)
    throw unsafe("its central directory is out of place");
  return directory;
}

/// Replaces each saturated value by the next one in the zip64 field. A surplus field is ignored.
void widen(std::string_view extra, std::initializer_list<uint64_t*> values) {
  for (size_t at = 0; at + 4 <= extra.size(); at += 4 + load<uint16_t>(extra, at + 2)) {
    if (load<uint16_t>(extra, at) != 1) continue;
    const std::string_view field = slice(extra, at + 4, load<uint16_t>(extra, at + 2));
    size_t used = 0;
    for (uint64_t* value : values) {
      if (*value == in_zip64) *value = load<uint64_t>(field, 8 * used++);
    }
    return;
  }
}

std::string safe_name(const ZipMember& member) {
  const std::string& raw = member.raw_name;
  const auto forbidden = [](char c) { return static_cast<uint8_t>(c) < 0x20 || c == '\\'; };
  if (!is_utf8(raw) || std::ranges::any_of(raw, forbidden))
    throw unsafe(member, "has a forbidden character in its name");
  Strings parts = words(raw, "/");
  std::erase(parts, ".");
  if (raw.starts_with('/') || includes(parts, ".."))
    throw unsafe(member, "would be written outside the environment");
  if (raw.size() > 2048 ||
      std::ranges::any_of(parts, [](const std::string& part) { return part.size() > 255; }))
    throw unsafe(member, "has too long a name");
  if (parts.empty() && !member.folder) throw unsafe(member, "has no name");
  return join(parts, "/");
}

ZipMember read_entry(std::string_view directory, size_t& at) {
  const std::string_view entry = slice(directory, at, central_size);
  if (load<uint32_t>(entry, 0) != central_magic) throw unsafe("its central directory is malformed");
  const size_t name_size = load<uint16_t>(entry, 28);
  const size_t extra_size = load<uint16_t>(entry, 30);
  const uint32_t mode = load<uint32_t>(entry, 38) >> 16U;
  ZipMember member{.raw_name = std::string(slice(directory, at + central_size, name_size)),
                   .offset = load<uint32_t>(entry, 42),
                   .packed_size = load<uint32_t>(entry, 20),
                   .size = load<uint32_t>(entry, 24),
                   .crc = load<uint32_t>(entry, 16),
                   .method = load<uint16_t>(entry, 10),
                   .executable = (mode & 0111U) != 0};
  widen(slice(directory, at + central_size + name_size, extra_size),
        {&member.size, &member.packed_size, &member.offset});
  at += central_size + name_size + extra_size + load<uint16_t>(entry, 32);
  member.folder = member.raw_name.ends_with('/');
  member.name = safe_name(member);
  if ((mode & S_IFMT) != 0 && !S_ISREG(mode) && !S_ISDIR(mode))
    throw unsafe(member, "is a link or a special file");
  if ((load<uint16_t>(entry, 8) & 1U) != 0) throw unsafe(member, "is encrypted");
  if (member.method != 0 && member.method != 8)
    throw unsafe(member, "is neither stored nor deflated");
  // Deflate cannot shrink data by more than 1032 to 1.
  if (member.method == 0 ? member.size != member.packed_size
                         : member.size / 1040 > member.packed_size) {
    throw unsafe(member, "states a size that cannot be true");
  }
  return member;
}

void require_distinct(const std::vector<ZipMember>& members) {
  std::unordered_set<std::string_view> files;
  for (const ZipMember& member : members) {
    if (!member.folder && !files.insert(member.name).second) throw unsafe(member, "appears twice");
  }
  for (const ZipMember& member : members) {
    const std::string_view name = member.name;
    for (size_t at = name.find('/'); at != std::string_view::npos; at = name.find('/', at + 1)) {
      if (files.contains(name.substr(0, at)))
        throw unsafe(member, "lies inside a member that is a file");
    }
  }
}

bool descriptor_agrees(std::string_view descriptor, const ZipMember& member) {
  if (descriptor.size() % 8 == 0 && descriptor.size() >= 16 &&
      load<uint32_t>(descriptor, 0) == descriptor_magic)
    descriptor.remove_prefix(4);
  if (descriptor.size() != 12 && descriptor.size() != 20) return false;
  const bool wide = descriptor.size() == 20;
  return load<uint32_t>(descriptor, 0) == member.crc &&
         (wide ? load<uint64_t>(descriptor, 4) : load<uint32_t>(descriptor, 4)) ==
             member.packed_size &&
         (wide ? load<uint64_t>(descriptor, 12) : load<uint32_t>(descriptor, 8)) == member.size;
}

}  // namespace

Zip::Zip(const ByteReader& source) : source_(source) {
  const Directory directory = locate_directory(source);
  const std::string bytes = source.read(directory.offset, directory.size);
  for (size_t at = 0; at < bytes.size() && members_.size() <= most_members;) {
    members_.push_back(read_entry(bytes, at));
    unpacked_size_ += std::min(members_.back().size, most_unpacked_bytes + 1);
  }
  if (members_.size() != directory.count) throw unsafe("it states a wrong number of members");
  if (unpacked_size_ > most_unpacked_bytes)
    throw unsafe(
        fmt::format("it unpacks to more than the limit of {}", human_bytes(most_unpacked_bytes)));
  std::ranges::sort(members_, {}, &ZipMember::offset);
  if (!members_.empty() && members_[0].offset != 0)
    throw unsafe("it starts with data that is no member");
  for (size_t i = 0; i < members_.size(); ++i) {
    ZipMember& member = members_[i];
    member.end = std::min(i + 1 < members_.size() ? members_[i + 1].offset : directory.offset,
                          directory.offset);
    const uint64_t room = member.end - std::min(member.offset, member.end);
    if (member.packed_size > room ||
        room - member.packed_size < local_size + member.raw_name.size())
      throw unsafe(member, "overlaps another member");
  }
  require_distinct(members_);
}

const ZipMember* Zip::find(std::string_view name) const {
  return find_named(members_, name);
}

uint64_t Zip::data_offset(const ZipMember& member) const {
  const uint64_t overhead = member.end - member.offset - member.packed_size;
  const std::string header =
      source_.read(member.offset, std::min<uint64_t>(overhead, local_size + 0x20000));
  const auto disagree = [&] {
    return unsafe(member, "has local and central headers that disagree");
  };
  const size_t name_size = load<uint16_t>(header, 26);
  const size_t extra_size = load<uint16_t>(header, 28);
  const uint64_t length = local_size + name_size + extra_size;
  if (load<uint32_t>(header, 0) != local_magic || length > overhead ||
      load<uint16_t>(header, 8) != member.method ||
      slice(header, local_size, name_size) != member.raw_name) {
    throw disagree();
  }
  uint64_t packed_size = load<uint32_t>(header, 18);
  uint64_t size = load<uint32_t>(header, 22);
  widen(slice(header, local_size + name_size, extra_size), {&size, &packed_size});
  const bool deferred = (load<uint16_t>(header, 6) & 8U) != 0;
  const auto same = [&](uint64_t local, uint64_t central) {
    return local == central || (deferred && local == 0);
  };
  if (!same(load<uint32_t>(header, 14), member.crc) || !same(size, member.size) ||
      !same(packed_size, member.packed_size))
    throw disagree();
  const uint64_t rest = overhead - length;
  if (rest > 24 || (!deferred && rest != 0))
    throw unsafe(member, "is followed by data that the directory does not list");
  if (deferred && !descriptor_agrees(source_.read(member.end - rest, rest), member))
    throw disagree();
  return member.offset + length;
}

void Zip::extract(const ZipMember& member, const StreamSink& stream_sink) const {
  uint64_t produced = 0;
  uint32_t crc = 0;
  const auto check = [&](std::string_view chunk) {
    produced += chunk.size();
    if (produced > member.size) throw unsafe(member, "is larger than it states");
    crc = update_crc32(crc, chunk);
    stream_sink.sink(chunk);
  };
  const StreamSink checked{check, stream_sink.room};
  const uint64_t offset = data_offset(member);
  if (member.method == 0) {
    copy_range(source_, offset, member.packed_size, checked);
  } else if (member.packed_size > 0 &&
             !inflate_range(source_, offset, member.packed_size, checked)) {
    throw unsafe(member, "is not valid compressed data");
  }
  if (produced != member.size) throw unsafe(member, "is smaller than it states");
  if (crc != member.crc) throw unsafe(member, "fails its CRC");
}

std::string Zip::read(const ZipMember& member) const {
  if (member.size > most_read_whole)
    throw unsafe(member,
                 fmt::format("is larger than the limit of {}", human_bytes(most_read_whole)));
  std::string bytes;
  extract(member, {[&](std::string_view chunk) { bytes += chunk; }});
  return bytes;
}

void MemorySource::read_at(uint64_t offset, char* buffer, size_t length) const {
  slice(bytes_, offset, length).copy(buffer, length);
}

}  // namespace provision
