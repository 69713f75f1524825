#pragma once

#include "util/files.h"

namespace provision {

/// Calls `work` with the bytes of a file, mapped read-only, for this thread alone. If a part cannot
/// be read, `work` sees zeros there, and this throws afterwards.
void with_mapped_file(const fs::path& path, const ChunkSink& work);

/// A hint that little of this part of a mapped file will be read, so reading ahead is a waste.
void expect_scattered_reads(std::string_view mapped);

}  // namespace provision
