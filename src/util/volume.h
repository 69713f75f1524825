#pragma once

// What differs between filesystems: linking, locking, flushing and free space.

#include <atomic>

#include "util/files.h"
#include "util/reporter.h"

namespace provision {

enum class LinkMode {
  /// Clones where the filesystem can. Elsewhere it links large binaries, and copies the rest.
  clone,
  /// Links every file.
  hardlink,
  copy
};

/// Below this size a copy costs little, and is safe from whatever happens to its other copies.
inline constexpr uint64_t smallest_shared_file = 1U << 20U;

/// Gives files a second path by the cheapest method that the mode allows and that works, and
/// remembers what failed. Equal device numbers do not prove that a link will work, so it tries.
/// Thread-safe.
class Linker {
 public:
  explicit Linker(LinkMode mode)
      : mode_(mode), clones_(mode == LinkMode::clone), links_(mode != LinkMode::copy) {}

  /// A file's name in an open folder, whose own name ends in a slash.
  struct Place {
    const File& folder;
    const char* name;

    std::string str() const { return folder.name() + name; }
  };
  /// `to` must not exist. Mode and time are kept.
  void link(const Place& from, const Place& to);
  /// `to` gets the time of `from`, and the rights of a new file, which are `new_rights`. It is a
  /// hard link only if `from` has those already.
  void install(const Place& from, const Place& to, const Stamp& stamp, const Rights& new_rights);
  bool could_not_link() const { return !links_ && mode_ != LinkMode::copy; }

 private:
  bool try_link(const Place& from, const Place& to);

  LinkMode mode_;
  std::atomic<bool> clones_;
  std::atomic<bool> links_;
};

/// Copies a file or a link, with its mode and time, to a path that does not exist.
void copy_path(const fs::path& from, const fs::path& to);
/// Copies a file with its time, and with the mode that any new file of this process gets.
void copy_as_new(const fs::path& from, const fs::path& to, bool executable = false);
/// The same, where `to` may exist. It changes in one step, after the bytes are on disk.
void copy_into_place(const fs::path& from, const fs::path& to, bool executable = false);

/// Waits until `is_over`, asking less and less often, and says once what it waits for.
void wait_for_other_process(std::string_view subject, Reporter& reporter,
                            const std::function<bool()>& is_over);

/// An advisory lock on a file or folder. The kernel frees it when its process dies.
class FileLock {
 public:
  enum class Kind { exclusive, shared };

  /// Waits for the lock, saying so once. Warns and goes on where the filesystem cannot lock.
  FileLock(const fs::path& path, std::string_view subject, Reporter& reporter,
           Kind kind = Kind::exclusive);

  /// Locks a file that has contents of its own, and so is never created.
  static FileLock of_existing(const fs::path& path, Reporter& reporter);

  /// Where locks are mandatory, as on SMB, only this descriptor may read the file.
  const File& file() const { return file_; }
  /// False if the locked path was removed or replaced while this process waited for it.
  bool still_names(const fs::path& path) const;

 private:
  explicit FileLock(File file) : file_(std::move(file)) {}
  /// False if the filesystem wants another kind of descriptor.
  bool acquire(std::string_view subject, Reporter& reporter, Kind kind) const;

  File file_;
  /// The folder, where `file_` only stands in for it.
  File folder_;
};

/// Flushes the whole filesystem. One late call beats an fsync for each file, and periodic flushes.
void flush_volume(const fs::path& path);

/// Whether the filesystem that would hold `path` is this machine's own. One that is not known is
/// taken to be shared.
bool is_on_local_disk(const fs::path& path);
/// Whether a crash leaves no name there without those that were made before it. A journal sees to
/// that, and ext4 may have none.
bool keeps_names_in_order(const fs::path& path);
bool same_volume(const fs::path& a, const fs::path& b);
/// Of the filesystem that would hold `path`. One that will not say is taken to have room, since a
/// write reports the truth.
uint64_t free_space(const fs::path& path);
uint64_t volume_size(const fs::path& path);
/// Throws unless the filesystem that would hold `path` has `bytes` free.
void require_space(const fs::path& path, uint64_t bytes, std::string_view purpose);
/// Throws unless files can be created in `folder`, or in the nearest folder above it.
void require_writable(const fs::path& folder);

}  // namespace provision
