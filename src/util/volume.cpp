#include "util/volume.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "util/error.h"
#include "util/interrupt.h"
#include "util/text.h"

namespace provision {
namespace {

void copy_bytes(const File& from, const File& to) {
  const uint64_t total = from.size();
  uint64_t left = total;
  while (left > 0) {
    const ssize_t copied = copy_file_range(from.fd(), nullptr, to.fd(), nullptr, left, 0);
    if (copied <= 0) break;
    left -= copied;
  }
  // The kernel refuses between some filesystems. Plain writes work, or report the real cause.
  for (uint64_t offset = total - left; offset < total; offset += 1U << 20U) {
    to.write_at(offset, from.read(offset, std::min<uint64_t>(1U << 20U, total - offset)));
  }
}

bool try_clone(const File& from, const File& to) {
  return ioctl(to.fd(), FICLONE, from.fd()) == 0;
}

/// Fills a new file, sharing blocks where the filesystem can. The two never share edits.
void fill(const File& source, File target) {
  if (!try_clone(source, target)) copy_bytes(source, target);
  target.set_time(stamp_of(source).mtime_ns);
  target.close();
}

File open_at(const Linker::Place& place, int flags, mode_t mode = 0) {
  std::string name = place.str();
  return File::adopt(openat(place.folder.fd(), place.name, flags | O_CLOEXEC, mode),
                     std::move(name));
}

/// People and their tools edit text, and a binary has a zero byte near its start.
bool is_large_binary(const File& file, uint64_t size) {
  return size >= smallest_shared_file && file.read(0, 4096).find('\0') != std::string::npos;
}

/// NFS locks only what is open for writing, and another user may have made the file.
File open_to_lock(const fs::path& path) {
  return {path, is_allowed(path, Use::write) ? O_RDWR : O_RDONLY};
}

void warn_of_no_locks(const fs::path& path, Reporter& reporter) {
  const fs::path folder = is_folder(path) ? path : path.parent_path();
  reporter.warn(fmt::format(
      "the filesystem of {} cannot lock files; do not use it from two processes at once",
      folder.string()));
}

}  // namespace

bool Linker::try_link(const Place& from, const Place& to) {
  if (!links_) return false;
  if (linkat(from.folder.fd(), from.name, to.folder.fd(), to.name, 0) == 0) return true;
  const int number = errno;
  if (number == ENOSPC || number == EEXIST) throw system_failure("link", to.str(), number);
  // These two concern one file: it has too many links, or was being replaced just then.
  if (number != EMLINK && number != ENOENT) links_ = false;
  return false;
}

void Linker::link(const Place& from, const Place& to) {
  // A copy works where a link does not, or reports the real cause.
  if (!try_link(from, to)) copy_path(from.str(), to.str());
}

void Linker::install(const Place& from, const Place& to, const Stamp& stamp,
                     const Rights& new_rights) {
  const bool may_link = stamp.rights == new_rights.of_file(stamp.executable);
  if (mode_ == LinkMode::hardlink && may_link && try_link(from, to)) return;
  const File source = open_at(from, O_RDONLY);
  const auto create = [&] {
    return open_at(to, O_WRONLY | O_CREAT | O_EXCL, stamp.executable ? 0777U : 0666U);
  };
  const auto finish = [&](File& target) {
    target.set_time(stamp.mtime_ns);
    target.close();
  };
  if (clones_) {
    File target = create();
    if (try_clone(source, target)) return finish(target);
    clones_ = false;
    remove_tree(to.str());
  }
  if (may_link && is_large_binary(source, stamp.size) && try_link(from, to)) return;
  File target = create();
  copy_bytes(source, target);
  finish(target);
}

void copy_path(const fs::path& from, const fs::path& to) {
  if (is_link(from)) {
    fs::copy_symlink(from, to);
    return;
  }
  const File source = File::open_read(from);
  const mode_t mode = source.status().st_mode & 0777U;
  File target(to, O_WRONLY | O_CREAT | O_EXCL, mode);
  target.set_mode(mode);
  fill(source, std::move(target));
}

void copy_as_new(const fs::path& from, const fs::path& to, bool executable) {
  const File source = File::open_read(from);
  fill(source, File::create(to, executable));
}

void copy_into_place(const fs::path& from, const fs::path& to, bool executable) {
  const TempDir staging(to.parent_path());
  const fs::path copy = staging.path() / to.filename();
  copy_as_new(from, copy, executable);
  File::open_read(copy).flush();
  rename_path(copy, to);
}

void wait_for_other_process(std::string_view subject, Reporter& reporter,
                            const std::function<bool()>& is_over) {
  if (is_over()) return;
  reporter.info(fmt::format("Waiting for another process that uses {}", subject));
  // A thousand machines may be asking one file server.
  constexpr std::chrono::milliseconds longest_pause(1000);
  std::chrono::milliseconds pause(20);
  while (!is_over()) {
    sleep_interruptibly(pause);
    pause = std::min(pause + pause / 10, longest_pause);
  }
}

FileLock::FileLock(const fs::path& path, std::string_view subject, Reporter& reporter, Kind kind) {
  const auto open_or_create = [](const fs::path& file) {
    return path_exists(file) ? open_to_lock(file) : File(file, O_RDWR | O_CREAT);
  };
  const bool folder = is_folder(path);
  file_ = folder ? File::open_read(path) : open_or_create(path);
  if (acquire(subject, reporter, kind)) return;
  if (folder) {
    // A folder cannot be opened for writing.
    folder_ = std::exchange(file_, open_or_create(path / ".provision-lock"));
    if (acquire(subject, reporter, kind)) return;
  }
  warn_of_no_locks(path, reporter);
}

FileLock FileLock::of_existing(const fs::path& path, Reporter& reporter) {
  FileLock lock(open_to_lock(path));
  if (!lock.acquire(path.string(), reporter, Kind::exclusive)) warn_of_no_locks(path, reporter);
  return lock;
}

bool FileLock::acquire(std::string_view subject, Reporter& reporter, Kind kind) const {
  const int operation = (kind == Kind::shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  int failure = 0;
  wait_for_other_process(subject, reporter, [&] {
    failure = flock(file_.fd(), operation) == 0 ? 0 : errno;
    return failure != EWOULDBLOCK && failure != EINTR;
  });
  if (failure == EBADF) return false;
  if (failure == ENOLCK || means_unsupported(failure)) {
    warn_of_no_locks(file_.name(), reporter);
  } else if (failure != 0) {
    throw system_failure("lock", file_.name(), failure);
  }
  return true;
}

bool FileLock::still_names(const fs::path& path) const {
  const struct stat held = (folder_.fd() >= 0 ? folder_ : file_).status();
  const auto named = status_of(path, Links::follow);
  return named && named->st_dev == held.st_dev && named->st_ino == held.st_ino;
}

void flush_volume(const fs::path& path) {
  const File folder = File::open_read(path);
  if (syncfs(folder.fd()) != 0 && errno != ENOSYS)
    throw system_failure("flush", path.string(), errno);
}

bool is_on_local_disk(const fs::path& path) {
  constexpr uint32_t zfs_magic = 0x2fc12fc1;
  constexpr std::array<uint32_t, 7> local{
      EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
      TMPFS_MAGIC,      zfs_magic};
  struct statfs volume {};
  if (statfs(nearest_existing(path).c_str(), &volume) != 0 && !means_unsupported(errno))
    throw system_failure("examine the filesystem of", path.string(), errno);
  return includes(local, static_cast<uint32_t>(volume.f_type));
}

bool keeps_names_in_order(const fs::path& path) {
  const dev_t device = File::open_read(path).status().st_dev;
  const fs::path listed = fmt::format("/sys/dev/block/{}:{}", major(device), minor(device));
  if (!is_allowed(listed, Use::see)) return true;
  const fs::path journal = "/sys/fs/ext4" / real_path(listed).filename() / "journal_task";
  return trim(read_if_allowed(journal).value_or("")) != "<none>";
}

bool same_volume(const fs::path& a, const fs::path& b) {
  const auto first = status_of(nearest_existing(a), Links::follow);
  const auto second = status_of(nearest_existing(b), Links::follow);
  return first && second && first->st_dev == second->st_dev;
}

uint64_t free_space(const fs::path& path) {
  struct statvfs volume {};
  if (statvfs(nearest_existing(path).c_str(), &volume) != 0 || volume.f_blocks == 0)
    return UINT64_MAX;
  return volume.f_bavail * volume.f_frsize;
}

uint64_t volume_size(const fs::path& path) {
  struct statvfs volume {};
  if (statvfs(path.c_str(), &volume) != 0 || volume.f_blocks == 0) return UINT64_MAX;
  return volume.f_blocks * volume.f_frsize;
}

void require_space(const fs::path& path, uint64_t bytes, std::string_view purpose) {
  const uint64_t available = free_space(path);
  if (available >= bytes) return;
  throw Error(Code::failure,
              fmt::format("not enough space on the disk of {}: {} needs {}, and {} is free",
                          path.string(), purpose, human_bytes(bytes), human_bytes(available)),
              system_failure("", "", ENOSPC).hint())
      .as_disk_full();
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
