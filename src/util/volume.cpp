#include "util/volume.h"

#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "util/error.h"
#include "util/interrupt.h"
#include "util/text.h"

namespace provision {
namespace {

void copy_bytes(const File& from, const File& to) {
  uint64_t left = from.size();
  while (left > 0) {
    const ssize_t copied = copy_file_range(from.fd(), nullptr, to.fd(), nullptr, left, 0);
    if (copied <= 0) break;
    left -= copied;
  }
  // The kernel refuses between some filesystems. Plain writes work, or report the real cause.
  const uint64_t total = from.size();
  for (uint64_t offset = total - left; offset < total; offset += 1U << 20U) {
    to.write_at(offset, from.read(offset, std::min<uint64_t>(1U << 20U, total - offset)));
  }
}

/// Makes `to` a clone or a copy. False, with nothing left behind, if cloning is not possible.
bool duplicate(const char* from, const char* to, int from_folder, int to_folder, bool clone) {
  const File source = File::adopt(openat(from_folder, from, O_RDONLY | O_CLOEXEC), from);
  struct stat status {};
  fstat(source.fd(), &status);
  const File target = File::adopt(
      openat(to_folder, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode), to);
  if (!clone) {
    copy_bytes(source, target);
  } else if (ioctl(target.fd(), FICLONE, source.fd()) != 0) {
    unlinkat(to_folder, to, 0);
    return false;
  }
  // Best effort: some network volumes refuse both.
  const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
  fchmod(target.fd(), status.st_mode & 0777U);
  futimens(target.fd(), times.data());
  return true;
}

}  // namespace

void Linker::link(const char* from, const char* to, int from_folder, int to_folder) {
  if (mode_ == LinkMode::clone) {
    if (duplicate(from, to, from_folder, to_folder, true)) return;
    mode_ = may_hardlink_ ? LinkMode::hardlink : LinkMode::copy;
  }
  if (mode_ == LinkMode::hardlink) {
    if (linkat(from_folder, from, to_folder, to, 0) == 0) return;
    if (errno == ENOSPC || errno == EEXIST || errno == ENOENT)
      throw system_failure("link", to, errno);
    if (errno != EMLINK) mode_ = LinkMode::copy;
  }
  duplicate(from, to, from_folder, to_folder, false);
}

void copy_path(const fs::path& from, const fs::path& to) {
  if (fs::is_symlink(from)) {
    fs::copy_symlink(from, to);
  } else {
    Linker::independent().link(from.c_str(), to.c_str());
  }
}

FileLock::FileLock(const fs::path& path, std::string_view subject, Reporter& reporter, Kind kind) {
  const bool folder = is_folder(path);
  // Another user may have made the file.
  const bool readable_only = folder || (path_exists(path) && access(path.c_str(), W_OK) != 0);
  file_ = readable_only ? File::open_read(path) : File(path, O_RDWR | O_CREAT);
  const int operation = (kind == Kind::shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  bool told = false;
  bool may_use_file = folder;
  while (flock(file_.fd(), operation) != 0) {
    if (errno == EBADF && std::exchange(may_use_file, false)) {
      // NFS locks only what is open for writing, which a folder cannot be.
      file_ = File(path / ".provision-lock", O_RDWR | O_CREAT);
    } else if (errno == EWOULDBLOCK || errno == EINTR) {
      if (!std::exchange(told, true))
        reporter.info(fmt::format("Waiting for another process that uses {}", subject));
      sleep_interruptibly(std::chrono::milliseconds(20));
    } else {
      const fs::path where = folder ? path : path.parent_path();
      reporter.warn(fmt::format(
          "the filesystem of {} cannot lock files; do not use it from two processes at once",
          where.string()));
      return;
    }
  }
}

bool FileLock::still_names(const fs::path& path) const {
  struct stat status {};
  return fstat(file_.fd(), &status) == 0 && status.st_nlink > 0 && path_exists(path);
}

void flush_volume(const fs::path& path) {
  const File folder = File::open_read(path);
  if (syncfs(folder.fd()) != 0 && errno != ENOSYS)
    throw system_failure("flush", path.string(), errno);
}

bool same_volume(const fs::path& a, const fs::path& b) {
  struct stat first {};
  struct stat second {};
  return stat(nearest_existing(a).c_str(), &first) == 0 &&
         stat(nearest_existing(b).c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

void require_space(const fs::path& path, uint64_t bytes, std::string_view purpose) {
  struct statvfs volume {};
  if (statvfs(nearest_existing(path).c_str(), &volume) != 0 || volume.f_blocks == 0) return;
  const uint64_t available = volume.f_bavail * volume.f_frsize;
  if (available >= bytes) return;
  throw Error(Code::failure,
              fmt::format("not enough space on the disk of {}: {} needs {}, and {} is free",
                          path.string(), purpose, human_bytes(bytes), human_bytes(available)),
              system_failure("", "", ENOSPC).hint());
}

void require_writable(const fs::path& folder) {
  const fs::path nearest = nearest_existing(folder);
  if (access(nearest.c_str(), W_OK) == 0) return;
  if (errno != ENOENT) throw system_failure("write to", folder.string(), errno);
  throw Error(Code::failure,
              fmt::format("{} is a link to a folder that does not exist", nearest.string()),
              "create that folder, or remove the link");
}

}  // namespace provision
