#pragma once

#include <span>

#include "util/files.h"

namespace provision {

/// Takes a stream's bytes.
struct StreamSink {
  ChunkSink sink;
  /// Optional: where the next bytes are to be made, which saves the sink a copy.
  std::function<std::span<char>()> room;
};

/// False unless the stream is valid and fills the range. ISA-L streams, which libdeflate cannot.
bool inflate_range(const ByteReader& source, uint64_t offset, uint64_t length,
                   const StreamSink& stream_sink);
void copy_range(const ByteReader& source, uint64_t offset, uint64_t length,
                const StreamSink& stream_sink);
uint32_t update_crc32(uint32_t crc, std::string_view bytes);
uint64_t update_crc64(uint64_t crc, std::string_view bytes);

}  // namespace provision
