#pragma once

#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>

#include "util/files.h"

namespace provision {

/// Passes a long stream from the thread that makes it to consumers on threads of their own,
/// through a small ring of blocks. Each consumer sees every block, in order. Blocks are aligned
/// for direct I/O, and all but the last are full.
class Relay {
 public:
  static constexpr size_t block_size = 1U << 20U;

  /// Consumers beyond the first `threads`, or past the task limit, run on the producer's thread.
  Relay(std::vector<ChunkSink> consumers, size_t threads);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  // Each of these rethrows a consumer's failure.

  /// Where the next bytes go. Never empty.
  std::span<char> room();
  /// Says that `bytes` bytes were put there.
  void filled(size_t bytes);
  /// Waits until every byte is consumed.
  void finish();

 private:
  static constexpr size_t ring_size = 4 * block_size;

  /// Mapped memory, which unlike the heap's goes back to the system at once.
  class Ring {
   public:
    Ring();
    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;
    ~Ring();
    char* at(uint64_t position) const { return start_ + position % ring_size; }

   private:
    void* mapping_;
    char* start_ = nullptr;
  };

  void publish();
  void wait_until_consumed(uint64_t position);
  void serve(size_t consumer);

  std::vector<ChunkSink> consumers_;
  Ring ring_;
  /// Positions in the stream. Only the producer uses the first.
  uint64_t filled_ = 0;
  uint64_t published_ = 0;
  std::vector<uint64_t> consumed_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable more_;
  std::condition_variable freed_;
  std::vector<std::thread> threads_;
};

}  // namespace provision
