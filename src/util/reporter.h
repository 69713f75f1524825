#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "util/progress_meter.h"

namespace spdlog {
class logger;
}

namespace provision {

enum class Verbosity { quiet, normal, verbose };

/// Everything that goes to stderr: log lines, and progress as a bar on a terminal or as an
/// occasional plain line elsewhere. Thread-safe.
class Reporter {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Reporter(Verbosity verbosity = Verbosity::quiet);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  void debug(std::string_view message);
  void info(std::string_view message);
  /// These two do not repeat a message that was already given.
  void note(const std::string& message);
  void warn(const std::string& message);
  void error(std::string_view message, std::string_view hint);
  std::vector<std::string> warnings();
  bool verbose() const { return verbosity_ == Verbosity::verbose; }

  /// Keeps the one progress bar up while it lives. They may overlap.
  class Activity {
   public:
    /// `expected_bytes` are about to be fetched.
    explicit Activity(Reporter& reporter, uint64_t expected_bytes = 0);
    Activity(const Activity&) = delete;
    Activity& operator=(const Activity&) = delete;
    ~Activity();

   private:
    Reporter& reporter_;
  };
  /// What the bar says is going on, once the fetching is done.
  void set_phase(std::string phase);

  /// One download's part in the bar. Thread-safe.
  class Progress {
   public:
    explicit Progress(Reporter& reporter) : reporter_(reporter), activity_(reporter) {}

    void reset(uint64_t done, uint64_t total);
    void advance(uint64_t bytes);

   private:
    Reporter& reporter_;
    Activity activity_;
    uint64_t done_ = 0;
    uint64_t resumed_ = 0;
    uint64_t total_ = 0;
  };

 private:
  void print(int level, std::string_view label, std::string_view colour, std::string_view message);
  void erase_bar();
  void draw_until_stopped();

  Verbosity verbosity_;
  bool terminal_;
  bool colour_;
  std::shared_ptr<spdlog::logger> logger_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
  std::set<std::string> said_;
  ProgressMeter meter_;
  unsigned activities_ = 0;
  bool is_bar_drawn_ = false;
  /// When the bar was last drawn, or came up.
  Clock::time_point last_draw_;
  bool stopping_ = false;
  std::condition_variable wake_;
  std::thread painter_;
};

}  // namespace provision
