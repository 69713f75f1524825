#include "oci/spliced_gzip.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>

namespace provision {
namespace {

/// The last of zlib's quick levels.
constexpr int gzip_level = 3;
constexpr int window_with_gzip_wrapper = 15 + 16;
constexpr int usual_memory_level = 8;
/// Deflate, with no name, no time, and Unix as the system.
constexpr std::string_view member_header("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10);

}  // namespace

SplicedGzip::SplicedGzip(const fs::path& scratch)
    : scratch_(std::make_shared<File>(scratch, O_RDWR | O_CREAT | O_EXCL)),
      stream_(std::make_unique<z_stream>()) {
  if (deflateInit2(stream_.get(), gzip_level, Z_DEFLATED, window_with_gzip_wrapper,
                   usual_memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
}

SplicedGzip::~SplicedGzip() {
  deflateEnd(stream_.get());
}

std::string SplicedGzip::compressor() {
  return fmt::format("zlib {} {}", zlibVersion(), gzip_level);
}

void SplicedGzip::add_own(std::string_view bytes) {
  if (pieces_.empty() || pieces_.back().source != scratch_)
    pieces_.push_back({size_, scratch_, own_size_});
  pending_ += bytes;
  own_size_ += bytes.size();
  size_ += bytes.size();
  if (pending_.size() >= 1U << 18U) scratch_->write(std::exchange(pending_, {}));
}

void SplicedGzip::deflate_input(std::string_view bytes, int flush) {
  std::array<char, 1U << 14U> output{};
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = static_cast<uInt>(bytes.size());
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(output.data());
    stream_->avail_out = output.size();
    deflate(stream_.get(), flush);
    add_own({output.data(), output.size() - stream_->avail_out});
  } while (stream_->avail_out == 0);
}

void SplicedGzip::compress(std::string_view bytes) {
  is_in_member_ = true;
  deflate_input(bytes, Z_NO_FLUSH);
}

void SplicedGzip::end_member() {
  if (!std::exchange(is_in_member_, false)) return;
  deflate_input({}, Z_FINISH);
  deflateReset(stream_.get());
}

void SplicedGzip::splice(const std::shared_ptr<const ByteReader>& archive, const Zip& zip,
                         const ZipMember& member) {
  end_member();
  add_own(member_header);
  pieces_.push_back({size_, archive, zip.data_offset(member)});
  size_ += member.packed_size;
  // gzip keeps the size modulo 4 GiB.
  const std::array<uint32_t, 2> trailer{member.crc, static_cast<uint32_t>(member.size)};
  add_own({reinterpret_cast<const char*>(trailer.data()), sizeof trailer});
}

void SplicedGzip::finish() {
  end_member();
  scratch_->write(std::exchange(pending_, {}));
}

void SplicedGzip::read_at(uint64_t offset, char* buffer, size_t length) const {
  while (length > 0) {
    const auto next = std::ranges::upper_bound(pieces_, offset, {}, &Piece::start);
    const Piece& piece = *std::prev(next);
    const size_t part =
        next == pieces_.end() ? length : std::min<uint64_t>(length, next->start - offset);
    piece.source->read_at(piece.offset + offset - piece.start, buffer, part);
    offset += part;
    buffer += part;
    length -= part;
  }
}

}  // namespace provision
