#pragma once

#include "util/bulk_writer.h"
#include "util/hash.h"
#include "util/parallel.h"
#include "util/resources.h"
#include "wheel/record.h"
#include "wheel/zip.h"

namespace provision {

/// What is known of a wheel once it is unpacked.
struct Unpacked {
  std::string dist_info;
  FileEntries files;
  /// How many files differ from what the wheel's own RECORD says.
  size_t wrong_record_hashes = 0;
};

/// The threads that all wheels being unpacked share, and how they suit this machine.
struct UnpackPool {
  explicit UnpackPool(const Resources& resources);

  ThreadPool threads;
  unsigned cpus;
  /// Threads that hash and write a large member beside the one that inflates it.
  unsigned helpers;
  /// For large members, where a flush follows.
  BulkWriter::Route route;
  /// Where none does, and that route is the direct one.
  DirectAllowance allowance;
};

/// Which files get a SHA256 as they are written. The others get a checksum, which costs a tenth as
/// much, and the hash that RECORD has for them, unless RECORD turns out to be wrong of any file.
enum class Hashing { small_files, every_file };

/// Smaller files hold few of the bytes, and their hashes show whether RECORD can be believed.
inline constexpr uint64_t largest_hashed = 1U << 20U;

struct UnpackOptions {
  Hashing hashing = Hashing::small_files;
  /// Its members go before those of other wheels.
  bool is_urgent = false;
  /// Somebody is going to wait for the disk, so files are sent there as they are written.
  bool expects_flush = false;
};

/// Unpacks a wheel into a fresh folder on the pool's threads, while its bytes still arrive.
class Unpacker {
 public:
  /// Throws an integrity error if the archive is unsafe or is no wheel.
  Unpacker(const ByteReader& source, const fs::path& tree, UnpackPool& pool, UnpackOptions options);

  /// Starts on the members that the first `bytes` bytes allow.
  void advance(uint64_t bytes);
  /// Waits for all members, and checks the metadata.
  Unpacked finish();

 private:
  void extract(size_t index);
  BulkWriter writer_for(const File& file) const;
  void extract_large(const ZipMember& member, const File& file, const ChunkSink& digest,
                     bool is_costly) const;
  void settle_hashes(const FileEntries& record);

  UnpackPool& pool_;
  UnpackOptions options_;
  Zip zip_;
  fs::path tree_;
  Unpacked result_;
  size_t next_ = 0;
  TaskGroup tasks_;
};

}  // namespace provision
