#pragma once

#include "util/files.h"

namespace provision {

/// Inflates a raw deflate stream with ISA-L. False unless it is valid and fills the range exactly.
bool inflate_range(const ByteSource& source, uint64_t offset, uint64_t length,
                   const ChunkSink& sink);
void copy_range(const ByteSource& source, uint64_t offset, uint64_t length, const ChunkSink& sink);
uint32_t update_crc32(uint32_t crc, std::string_view bytes);

}  // namespace provision
