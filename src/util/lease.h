#pragma once

// Locks for processes on several machines, on any filesystem that can rename a folder. `flock` will
// not do for them: some filesystems lack it, some keep each machine's locks to that machine, and
// the others let a machine that is frozen or cut off hold a lock for as long as it likes.
//
//   HOLDERS/NAME    a process. It touches this file every two seconds, and holds `flock` on it
//   LEASE/NAME      that process has the lease. A folder can be renamed only over an empty one
//
// NAME starts with a word for the processes that can see its `flock`. They learn at once that it
// has ended. Others go by the touches. No clocks are compared, except by a margin of minutes.
//
// So a holder that was only stalled can lose its lease. It must write to places of its own, or
// else ask `is_lost` before it makes its work count.

#include <condition_variable>
#include <map>
#include <set>
#include <thread>

#include "util/files.h"
#include "util/reporter.h"

namespace provision {

class LeaseHolder;

class Lease {
 public:
  Lease(Lease&& other) noexcept
      : holder_(other.holder_),
        path_(std::exchange(other.path_, {})),
        was_seized_(other.was_seized_) {}
  ~Lease();

  /// Its last holder fell silent, and may yet wake and go on writing.
  bool was_seized() const { return was_seized_; }
  /// Whether another process has seized it from this one.
  bool is_lost() const;

 private:
  friend class LeaseHolder;
  Lease(LeaseHolder& holder, fs::path path, bool was_seized)
      : holder_(holder), path_(std::move(path)), was_seized_(was_seized) {}

  LeaseHolder& holder_;
  fs::path path_;
  bool was_seized_;
};

/// This process, among those that share some leases. Thread-safe.
class LeaseHolder {
 public:
  /// From its first use, this process is known in `folder`. Before each touch, another thread asks
  /// `is_stuck`, so that a process which gets nowhere falls silent too.
  LeaseHolder(fs::path folder, Reporter& reporter, std::function<bool()> is_stuck)
      : folder_(std::move(folder)), reporter_(reporter), is_stuck_(std::move(is_stuck)) {}
  LeaseHolder(const LeaseHolder&) = delete;
  LeaseHolder& operator=(const LeaseHolder&) = delete;
  ~LeaseHolder();

  /// Waits for it, saying so once.
  Lease take(const fs::path& path, std::string_view subject);
  /// Whether another process has it, and is alive.
  bool is_taken(const fs::path& path);
  /// Removes the files of holders that are not alive.
  void forget_the_dead();

 private:
  friend class Lease;
  enum class Life { alive, ended, silent };
  using Clock = std::chrono::steady_clock;

  void make_known();
  void keep_touching();
  Life life_of(const std::string& holder);
  bool try_to_take(const fs::path& path, bool& was_seized);
  bool reserve(const fs::path& path);
  void unreserve(const fs::path& path);

  fs::path folder_;
  Reporter& reporter_;
  std::function<bool()> is_stuck_;
  std::string name_;
  File file_;

  std::mutex mutex_;
  /// Those that a thread of this process has, or waits for.
  std::set<fs::path> reserved_;
  /// The time of each other holder's file, and when it was first seen to have that.
  std::map<std::string, std::pair<int64_t, Clock::time_point>> touches_;
  std::condition_variable stop_;
  bool is_stopping_ = false;
  std::thread toucher_;
};

}  // namespace provision
