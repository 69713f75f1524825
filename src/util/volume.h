#pragma once

// What differs between filesystems: linking, locking, flushing and free space.

#include <atomic>

#include "util/files.h"
#include "util/reporter.h"

namespace provision {

/// In order of preference: each falls back to the next.
enum class LinkMode { clone, hardlink, copy };

/// Gives files a second path by the cheapest method that works, and remembers what failed.
/// Equal device numbers do not prove that a link will work, so it tries. Thread-safe.
class Linker {
 public:
  explicit Linker(LinkMode first = LinkMode::clone) : first_(first), mode_(first) {}
  /// A linker that clones where it can and otherwise copies, so the two paths never share edits.
  static Linker independent() { return {LinkMode::clone, false}; }

  /// `to` must not exist. The modification time is kept.
  void link(const char* from, const char* to, int from_folder = AT_FDCWD, int to_folder = AT_FDCWD);
  bool fell_back_to_copy() const { return mode_ == LinkMode::copy && first_ != LinkMode::copy; }

 private:
  Linker(LinkMode first, bool may_hardlink)
      : first_(first), mode_(first), may_hardlink_(may_hardlink) {}

  LinkMode first_;
  std::atomic<LinkMode> mode_;
  bool may_hardlink_ = true;
};

/// Copies a file or a link, with its mode and time, to a path that does not exist.
void copy_path(const fs::path& from, const fs::path& to);

/// An advisory lock on a file or folder. The kernel frees it when its process dies.
class FileLock {
 public:
  enum class Kind { exclusive, shared };

  /// Waits for the lock, saying so once. Warns and goes on where the filesystem cannot lock.
  FileLock(const fs::path& path, std::string_view subject, Reporter& reporter,
           Kind kind = Kind::exclusive);

  /// False if the locked path was removed or replaced while this process waited for it.
  bool still_names(const fs::path& path) const;

 private:
  File file_;
};

/// Flushes the whole filesystem that holds `path`: one call in place of an fsync for each file.
void flush_volume(const fs::path& path);

bool same_volume(const fs::path& a, const fs::path& b);
/// Throws unless the filesystem that would hold `path` has `bytes` free.
void require_space(const fs::path& path, uint64_t bytes, std::string_view purpose);
/// Throws unless files can be created in `folder`, or in the nearest folder above it.
void require_writable(const fs::path& folder);

}  // namespace provision
