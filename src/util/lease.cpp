#include "util/lease.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "util/hash.h"
#include "util/interrupt.h"
#include "util/random.h"
#include "util/text.h"
#include "util/unflushed_mark.h"
#include "util/volume.h"

namespace provision {
namespace {

constexpr std::chrono::seconds touch_interval(2);
/// A busy file server can keep a touch waiting for several seconds.
constexpr std::chrono::seconds longest_silence(20);
/// More than the clocks of a cluster differ by.
constexpr std::chrono::minutes surely_silent(5);

/// The same for processes that see each other's `flock` on this file.
std::string circle_of(const File& file) {
  if (flock(file.fd(), LOCK_EX | LOCK_NB) != 0) return "alone" + random_hex(6);
  if (is_on_local_disk(file.name())) return "local";
  if (boot_id().empty()) return "alone" + random_hex(6);
  return sha256_of(fmt::format("{} {}", boot_id(), file.status().st_dev)).substr(0, 12);
}

/// Nothing if it is absent. Unlike asking for its status, opening a file makes NFS ask the server.
std::optional<File> open_if_present(const fs::path& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0 && (means_absent(errno) || errno == ESTALE)) return std::nullopt;
  return File::adopt(fd, path);
}

/// The holder of a lease; empty if it is free.
std::string holder_of(const fs::path& lease) {
  for (int tries = 1;; ++tries) {
    try {
      const Strings names = list_folder(lease);
      return names.empty() ? "" : names[0];
    } catch (const Error&) {
      // On a network volume, a folder that another machine has just replaced is a stale handle.
      if (tries == 3) throw;
    }
  }
}

}  // namespace

Lease::~Lease() {
  if (path_.empty()) return;
  remove_debris(path_ / holder_.name_);
  // It may be another's by now, and then it is not empty.
  rmdir(path_.c_str());
  holder_.unreserve(path_);
}

bool Lease::is_lost() const {
  return holder_of(path_) != holder_.name_;
}

void LeaseHolder::make_known() {
  const std::lock_guard guard(mutex_);
  if (!name_.empty()) return;
  make_folders(folder_);
  // It gets its name once it is locked, or it would look as if its process had ended.
  const std::string own = "tmp-" + random_hex(8);
  const fs::path draft = folder_ / ("." + own);
  file_ = File(draft, O_RDWR | O_CREAT | O_EXCL);
  const std::string name = fmt::format("{}.{}", circle_of(file_), own);
  rename_path(draft, folder_ / name);
  name_ = name;
  try {
    toucher_ = std::thread([this] { keep_touching(); });
  } catch (const std::system_error&) {
    reporter_.debug("At the task limit, so other processes may not wait for this one");
  }
}

LeaseHolder::~LeaseHolder() {
  if (name_.empty()) return;
  {
    const std::lock_guard guard(mutex_);
    is_stopping_ = true;
  }
  stop_.notify_all();
  if (toucher_.joinable()) toucher_.join();
  // A network volume keeps a file that is open under another name.
  file_ = File();
  remove_debris(folder_ / name_);
}

void LeaseHolder::keep_touching() {
  const fs::path path = folder_ / name_;
  std::unique_lock guard(mutex_);
  while (!stop_.wait_for(guard, touch_interval, [this] { return is_stopping_; })) {
    guard.unlock();
    // If this fails, others take over, as they should from a process that cannot write.
    if (!is_stuck_()) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    guard.lock();
  }
}

LeaseHolder::Life LeaseHolder::life_of(const std::string& holder) {
  const bool sees_its_lock = before(holder, ".") == before(name_, ".");
  const std::optional<File> file = open_if_present(folder_ / holder);
  if (!file) return sees_its_lock ? Life::ended : Life::silent;
  if (sees_its_lock && flock(file->fd(), LOCK_SH | LOCK_NB) == 0) return Life::ended;

  const int64_t touched = stamp_of(*file).mtime_ns;
  // This process's own file has the time by the file server's clock.
  const std::chrono::nanoseconds age(stamp_of(file_).mtime_ns - touched);
  if (age > surely_silent) return Life::silent;
  const std::lock_guard guard(mutex_);
  auto& [last, since] = touches_.try_emplace(holder, touched, Clock::now()).first->second;
  if (std::exchange(last, touched) != touched) since = Clock::now();
  return Clock::now() - since > longest_silence ? Life::silent : Life::alive;
}

bool LeaseHolder::try_to_take(const fs::path& path, bool& was_seized) {
  const std::string holder = holder_of(path);
  // On a network volume a rename can take effect and still report a failure.
  if (holder == name_) return true;
  if (!holder.empty()) {
    const Life life = life_of(holder);
    if (life == Life::alive) return false;
    // By that holder's name, so this cannot end the lease of whoever has come first.
    remove_tree(path / holder);
    if (life == Life::silent) was_seized = true;
  }
  remove_if_empty(path);
  const TempDir claim(path.parent_path());
  File::create(claim.path() / name_).close();
  if (rename(claim.path().c_str(), path.c_str()) == 0) return true;
  if (errno == ENOTEMPTY || errno == EEXIST) return false;
  throw system_failure("lock", path.string(), errno);
}

bool LeaseHolder::reserve(const fs::path& path) {
  const std::lock_guard guard(mutex_);
  return reserved_.insert(path).second;
}

void LeaseHolder::unreserve(const fs::path& path) {
  const std::lock_guard guard(mutex_);
  reserved_.erase(path);
}

Lease LeaseHolder::take(const fs::path& path, std::string_view subject) {
  make_known();
  while (!reserve(path)) sleep_interruptibly(std::chrono::milliseconds(20));
  bool was_seized = false;
  try {
    wait_for_other_process(subject, reporter_, [&] { return try_to_take(path, was_seized); });
  } catch (...) {
    unreserve(path);
    throw;
  }
  if (was_seized)
    reporter_.info(fmt::format("Taking {} over from a process that has fallen silent", subject));
  return {*this, path, was_seized};
}

bool LeaseHolder::is_taken(const fs::path& path) {
  make_known();
  const std::string holder = holder_of(path);
  return !holder.empty() && holder != name_ && life_of(holder) == Life::alive;
}

void LeaseHolder::forget_the_dead() {
  make_known();
  for (const std::string& holder : list_folder(folder_)) {
    if (holder != name_ && !holder.starts_with('.') && life_of(holder) != Life::alive)
      remove_debris(folder_ / holder);
  }
}

}  // namespace provision
