#pragma once

#include <span>

#include "util/files.h"

namespace provision {

/// Takes a stream's bytes.
struct Outlet {
  ChunkSink sink;
  /// Optional: where the next bytes are to be made, which saves the sink a copy.
  std::function<std::span<char>()> room;
};

/// Inflates a raw deflate stream with ISA-L. False unless it is valid and fills the range exactly.
bool inflate_range(const ByteSource& source, uint64_t offset, uint64_t length,
                   const Outlet& outlet);
void copy_range(const ByteSource& source, uint64_t offset, uint64_t length, const Outlet& outlet);
uint32_t update_crc32(uint32_t crc, std::string_view bytes);

}  // namespace provision
