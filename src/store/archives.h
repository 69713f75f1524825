#pragma once

// Whether a wheel's archive stays in the cache beside its unpacked files.

#include <condition_variable>

#include "store/cache.h"
#include "util/error.h"

namespace provision {

enum class Archives {
  keep,
  drop,
  /// Keeps the small ones, unless the disk is short of room.
  automatic
};

/// Decides that for one run. Thread-safe.
class ArchiveKeeper {
 public:
  ArchiveKeeper(Cache& cache, Archives policy, Reporter& reporter)
      : cache_(cache), policy_(policy), reporter_(reporter), keeps_(policy != Archives::drop) {}

  bool keeps(uint64_t size) const;
  /// For a run that needs the archives themselves. Call it before anything is fetched.
  void keep_all() {
    policy_ = Archives::keep;
    keeps_ = true;
  }
  /// Looks at the free space before archives of this size are fetched. Returns how many bytes of
  /// them may be on the disk beyond what their files will take in the end.
  uint64_t prepare_for(uint64_t bytes);

  /// Runs `work`. If that fills the disk, and archives are kept only while there is room, it drops
  /// them and runs `work` once more.
  void with_room(const std::function<void()>& work);
  /// Whether `with_room` would do so for this error.
  bool would_make_room(const Error& error) const;
  /// Drops them, and says whether another try is worth it.
  bool make_room();

 private:
  Cache& cache_;
  Archives policy_;
  Reporter& reporter_;
  std::atomic<bool> keeps_;
  std::atomic<bool> has_made_room_{false};
  std::mutex mutex_;
  bool has_gained_ = false;
};

/// Holds downloads back while the archives that are being unpacked would take more of the disk
/// than the wheels that have not started, which take at least their own size later on. Thread-safe.
class ArchiveQueue {
 public:
  /// `sizes` are in the order in which the downloads start.
  ArchiveQueue(std::vector<uint64_t> sizes, uint64_t slack);

  /// Waits for the turn of one, and runs `work`. It may not, once another has thrown.
  void run(size_t position, const std::function<void()>& work);

 private:
  std::vector<uint64_t> sizes_;
  uint64_t slack_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t started_ = 0;
  uint64_t waiting_ = 0;
  uint64_t under_way_ = 0;
  bool has_failed_ = false;
};

}  // namespace provision
