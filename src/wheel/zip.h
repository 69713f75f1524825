#pragma once

#include "wheel/inflate.h"

namespace provision {

struct ZipMember {
  /// A safe relative path with no trailing slash.
  std::string name;
  /// As the archive spells it.
  std::string raw_name;
  uint64_t offset = 0;
  /// Where the next member, or the central directory, starts.
  uint64_t end = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint32_t crc = 0;
  uint16_t method = 0;
  bool folder = false;
  bool executable = false;
};

/// Reads zip and zip64 archives strictly. Whatever two readers could understand differently, and
/// whatever could write outside the destination, is an integrity error.
class Zip {
 public:
  static constexpr uint64_t most_members = 500'000;
  static constexpr uint64_t most_unpacked_bytes = 100'000'000'000;

  /// Reads only the central directory. `source` must outlive the object.
  explicit Zip(const ByteReader& source);

  /// In the order of their bytes.
  const std::vector<ZipMember>& members() const { return members_; }
  const ZipMember* find(std::string_view name) const;
  uint64_t unpacked_size() const { return unpacked_size_; }

  /// Streams a member in constant memory, checking its headers, size and CRC. Thread-safe.
  void extract(const ZipMember& member, const StreamSink& stream_sink) const;
  /// A small member, such as METADATA.
  std::string read(const ZipMember& member) const;
  /// Where its packed bytes start.
  uint64_t data_offset(const ZipMember& member) const;

 private:
  const ByteReader& source_;
  std::vector<ZipMember> members_;
  uint64_t unpacked_size_ = 0;
};

/// Bytes in memory as a source.
class MemorySource final : public ByteReader {
 public:
  explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}
  uint64_t size() const override { return bytes_.size(); }
  void read_at(uint64_t offset, char* buffer, size_t length) const override;

 private:
  std::string_view bytes_;
};

}  // namespace provision
