#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace provision {

/// The numbers of the progress bar, and its text.
struct ProgressMeter {
  using Clock = std::chrono::steady_clock;

  /// What is going on; empty while that is fetching.
  std::string phase;
  /// The bytes that were announced, and those that the downloads so far have turned out to have.
  uint64_t expected = 0;
  uint64_t known = 0;
  uint64_t done = 0;
  /// Those of `done` that an earlier run fetched.
  uint64_t resumed = 0;
  Clock::time_point start = Clock::now();
  /// Of the first and the latest byte.
  Clock::time_point first_byte;
  Clock::time_point last_byte;

  void advance(uint64_t bytes);
  /// "Fetching [=====     ] 1.2 GB/2.7 GB 250 MB/s 0:06 left".
  std::string describe(bool with_bar) const;
};

}  // namespace provision
