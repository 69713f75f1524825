#include "store/archives.h"

#include <numeric>

#include "util/interrupt.h"

namespace provision {

bool ArchiveKeeper::keeps(uint64_t size) const {
  // The larger ones would add half to the disk that a stack takes.
  constexpr uint64_t largest_kept = 10'000'000;
  return keeps_ && (policy_ == Archives::keep || size <= largest_kept);
}

uint64_t ArchiveKeeper::prepare_for(uint64_t bytes) {
  const bool is_short = cache_.is_short_of_room_for(bytes);
  if (is_short && policy_ == Archives::automatic && keeps_.exchange(false))
    reporter_.debug("The disk is short of room, so archives are not kept");
  if (policy_ == Archives::keep) return bytes;
  // A small download is never held back.
  constexpr uint64_t least_slack = 500'000'000;
  return is_short ? 0 : std::max(bytes / 4, least_slack);
}

bool ArchiveKeeper::would_make_room(const Error& error) const {
  return error.is_disk_full() && policy_ == Archives::automatic && !has_made_room_;
}

void ArchiveKeeper::with_room(const std::function<void()>& work) {
  // Another thread may make room meanwhile, and then this one still gets its second try.
  const bool is_first_try = !has_made_room_;
  try {
    work();
    return;
  } catch (const Error& error) {
    if (!is_first_try || !error.is_disk_full() || policy_ != Archives::automatic) throw;
    if (!make_room()) throw;
  }
  work();
}

bool ArchiveKeeper::make_room() {
  const std::lock_guard guard(mutex_);
  if (has_made_room_.exchange(true)) return has_gained_;
  const bool was_keeping = keeps_.exchange(false);
  has_gained_ = cache_.drop_archives() > 0 || was_keeping;
  if (has_gained_) reporter_.info("The disk is full, so the cache drops its archives");
  return has_gained_;
}

ArchiveQueue::ArchiveQueue(std::vector<uint64_t> sizes, uint64_t slack)
    : sizes_(std::move(sizes)),
      slack_(slack),
      waiting_(std::accumulate(sizes_.begin(), sizes_.end(), uint64_t{0})) {}

void ArchiveQueue::run(size_t position, const std::function<void()>& work) {
  const uint64_t size = sizes_[position];
  std::unique_lock guard(mutex_);
  const auto may_start = [&] {
    return started_ == position &&
           (under_way_ == 0 || under_way_ + size <= waiting_ - size + slack_);
  };
  while (!may_start()) {
    if (has_failed_) return;
    throw_if_interrupted();
    changed_.wait_for(guard, std::chrono::milliseconds(50));
  }
  ++started_;
  waiting_ -= size;
  under_way_ += size;
  changed_.notify_all();
  guard.unlock();
  try {
    work();
  } catch (...) {
    guard.lock();
    has_failed_ = true;
    throw;
  }
  guard.lock();
  under_way_ -= size;
  changed_.notify_all();
}

}  // namespace provision
