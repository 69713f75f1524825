#pragma once

// An unpacked wheel in the cache: how it gets there, and how it is tested before each use.

#include "store/cache.h"
#include "store/unpack.h"
#include "wheel/metadata.h"

namespace provision {

/// A wheel in the cache whose tree has just been compared with its table.
struct CachedWheel {
  std::string sha256;
  uint64_t size = 0;
  fs::path tree;
  Unpacked contents;

  /// Nothing unless it is there and whole.
  static std::optional<CachedWheel> find(Cache& cache, const std::string& sha256,
                                         Comparison comparison, unsigned threads);

  /// A file of the dist-info folder; empty if absent.
  std::string info_file(std::string_view name) const;
  Members members(const MemberTest& wanted) const;
  Metadata metadata() const { return Metadata::parse(info_file("METADATA")); }
};

/// The name of the dist-info folder of the wheel in a cache's entry; empty if it has no table.
std::string dist_info_in(const fs::path& entry);

/// Describes `work`/tree, which came from an archive of `size` bytes.
void write_wheel_table(const fs::path& work, const Unpacked& contents, uint64_t size);
/// Moves that tree and its table into the wheel's entry, which must exist.
void publish_wheel(const fs::path& work, Cache& cache, const std::string& sha256);

}  // namespace provision
