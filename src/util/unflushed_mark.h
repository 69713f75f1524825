#pragma once

// A file which says that others may not be on the disk yet, so that nobody has to wait until they
// are. While the machine runs, every reader gets them from memory. After a restart they have to be
// proved.
//
//   BOOT INODE     the boot in which they were written, and this file's own inode
//   NOTE           whatever its owner needs for the proof
//
// The inode tells the file from a copy, as in an image layer or a tarball. What was copied came
// through memory, so a copy of the mark means nothing. A mark that cannot be understood was itself
// hit by a crash.

#include "util/files.h"

namespace provision {

class UnflushedMark {
 public:
  enum class Written { never, in_this_boot, before_this_boot };

  explicit UnflushedMark(fs::path path) : path_(std::move(path)) {}
  /// Whether files there may go unflushed. A shared filesystem has readers with other boots.
  static bool is_possible_in(const fs::path& folder);

  const fs::path& path() const { return path_; }
  Written written() const;
  /// Whether it is from before this boot, as far as this user may see.
  bool awaits_proof() const;
  std::string note() const;
  int64_t time_ns() const;
  /// Whether it is of this boot, and so old that the kernel will have written its files by now.
  bool is_ripe() const;

  /// It counts once its folder has been flushed. A note needs a flush of the file too.
  void write(std::string_view note = {}) const;
  /// For after a flush. A mark that stays only costs a proof.
  void remove() const { remove_debris(path_); }

 private:
  fs::path path_;
};

/// Empty if the system does not tell.
const std::string& boot_id();
/// Whether so little waits to be written that a flush would return at once.
bool are_disks_idle();

}  // namespace provision
