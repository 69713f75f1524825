#include "util/relay.h"

#include <sys/mman.h>

#include <algorithm>
#include <system_error>

namespace provision {
namespace {

constexpr size_t huge_page = 2U << 20U;

}  // namespace

Relay::Ring::Ring()
    : mapping_(mmap(nullptr, ring_size + huge_page, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  start_ = static_cast<char*>(mapping_) +
           (huge_page - reinterpret_cast<uintptr_t>(mapping_) % huge_page);
  // A block in one piece of physical memory is one request to a disk, in place of hundreds.
  madvise(start_, ring_size, MADV_HUGEPAGE);
}

Relay::Ring::~Ring() {
  munmap(mapping_, ring_size + huge_page);
}

Relay::Relay(std::vector<ChunkSink> consumers, size_t threads)
    : consumers_(std::move(consumers)),

      consumed_(consumers_.size()) {
  threads_.reserve(consumers_.size());
  for (size_t i = 0; i < std::min(threads, consumers_.size()); ++i) {
    try {
      threads_.emplace_back([this, i] { serve(i); });
    } catch (const std::system_error&) {
      break;
    }
  }
}

Relay::~Relay() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
  }
  more_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::span<char> Relay::room() {
  const size_t used = filled_ % block_size;
  if (used == 0 && filled_ >= ring_size) wait_until_consumed(filled_ + block_size - ring_size);
  return {ring_.at(filled_), block_size - used};
}

void Relay::filled(size_t bytes) {
  filled_ += bytes;
  if (filled_ % block_size == 0) publish();
}

void Relay::finish() {
  publish();
  wait_until_consumed(filled_);
}

void Relay::publish() {
  const std::string_view block(ring_.at(published_), filled_ - published_);
  if (block.empty()) return;
  {
    const std::lock_guard guard(mutex_);
    published_ = filled_;
  }
  more_.notify_all();
  for (size_t i = threads_.size(); i < consumers_.size(); ++i) consumers_[i](block);
}

void Relay::wait_until_consumed(uint64_t position) {
  std::unique_lock guard(mutex_);
  for (size_t i = 0; i < threads_.size(); ++i)
    freed_.wait(guard, [&] { return failure_ || consumed_[i] >= position; });
  if (failure_) std::rethrow_exception(failure_);
}

void Relay::serve(size_t consumer) {
  std::unique_lock guard(mutex_);
  uint64_t& position = consumed_[consumer];
  while (true) {
    more_.wait(guard, [&] { return stopping_ || position < published_; });
    if (stopping_) return;
    const std::string_view block(ring_.at(position),
                                 std::min<uint64_t>(published_ - position, block_size));
    guard.unlock();
    try {
      consumers_[consumer](block);
    } catch (...) {
      guard.lock();
      failure_ = std::current_exception();
      freed_.notify_one();
      return;
    }
    guard.lock();
    position += block.size();
    freed_.notify_one();
  }
}

}  // namespace provision
