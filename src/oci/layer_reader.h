#pragma once

#include <memory>

#include "oci/tar.h"
#include "util/files.h"
#include "util/hash.h"

struct archive;

namespace provision {

/// Reads a plain, gzip or zstd layer from start to end. Damage is an integrity error.
class LayerReader {
 public:
  explicit LayerReader(const fs::path& path);
  LayerReader(const LayerReader&) = delete;
  LayerReader& operator=(const LayerReader&) = delete;

  struct Member {
    std::string path;
    TarEntry entry;
    /// For a hard link, the earlier member's path.
    std::string same_as;
    /// A device, a FIFO or a socket.
    bool is_special = false;
  };

  std::optional<Member> next();
  /// The contents of the member that `next` has given.
  void read(const ChunkSink& sink);
  /// Reads to the end, and returns the digest of the tar.
  std::string finish();

 private:
  using Archive = std::unique_ptr<archive, int (*)(archive*)>;

  int64_t read_block();

  /// One decompresses, and the other reads what that gives, which is hashed in between.
  Archive outer_;
  Archive tar_;
  bool is_at_end_ = false;
  uint64_t size_ = 0;
  std::string block_;
  std::string contents_;
  Sha256 hash_;
};

}  // namespace provision
