#include "util/reporter.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include "util/encoding.h"
#include "util/environ.h"
#include "util/terminal.h"
#include "util/text.h"

namespace provision {

Reporter::Reporter(Verbosity verbosity)
    : verbosity_(verbosity),
      terminal_(isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"),
      colour_(terminal_ && variable("NO_COLOR").empty()),
      logger_(std::make_shared<spdlog::logger>("provision",
                                               std::make_shared<spdlog::sinks::stderr_sink_st>())) {
  logger_->set_pattern(verbose() ? "%T.%e %v" : "%v");
  logger_->set_level(spdlog::level::info);
  if (verbose()) logger_->set_level(spdlog::level::debug);
  if (verbosity == Verbosity::quiet) logger_->set_level(spdlog::level::err);
}

Reporter::~Reporter() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (painter_.joinable()) painter_.join();
}

void Reporter::print(int level, std::string_view label, std::string_view colour,
                     std::string_view message) {
  const auto severity = static_cast<spdlog::level::level_enum>(level);
  if (!logger_->should_log(severity)) return;
  std::string line = std::string(label) + printable(message);
  if (terminal_ && !verbose()) line = wrap(line, terminal_width(STDERR_FILENO));
  if (colour_ && !label.empty()) {
    line.insert(label.size() - 1, "\033[0m");
    line.insert(0, fmt::format("\033[1;{}m", colour));
  }
  const std::lock_guard guard(mutex_);
  erase_bar();
  logger_->log(severity, spdlog::string_view_t(line));
}

void Reporter::debug(std::string_view message) {
  print(spdlog::level::debug, "", "", message);
}

void Reporter::info(std::string_view message) {
  print(spdlog::level::info, "", "", message);
}

void Reporter::note(const std::string& message) {
  {
    const std::lock_guard guard(mutex_);
    if (!said_.insert(message).second) return;
  }
  info("Note: " + message);
}

void Reporter::warn(const std::string& message) {
  {
    const std::lock_guard guard(mutex_);
    if (!said_.insert(message).second) return;
    warnings_.push_back(message);
  }
  print(spdlog::level::warn, "warning: ", "33", message);
}

void Reporter::error(std::string_view message, std::string_view hint) {
  const bool set_apart = has(message, "\n") && !hint.empty();
  print(spdlog::level::err, "error: ", "31", fmt::format("{}{}", message, set_apart ? "\n" : ""));
  if (!hint.empty()) print(spdlog::level::err, "hint: ", "36", hint);
}

Strings Reporter::warnings() {
  const std::lock_guard guard(mutex_);
  return warnings_;
}

void Reporter::erase_bar() {
  if (std::exchange(is_bar_drawn_, false)) std::fputs("\r\033[K", stderr);
}

void Reporter::draw_until_stopped() {
  constexpr std::chrono::milliseconds tick(100);
  const std::chrono::milliseconds interval = terminal_ ? tick : std::chrono::seconds(3);
  std::unique_lock guard(mutex_);
  while (!wake_.wait_for(guard, tick, [this] { return stopping_; })) {
    if (activities_ == 0 || Clock::now() - last_draw_ < interval) continue;
    last_draw_ = Clock::now();
    const std::string text = meter_.describe(terminal_);
    const std::string line =
        terminal_ ? fmt::format("\r{}\033[K", text.substr(0, terminal_width(STDERR_FILENO) - 1))
                  : text + "\n";
    std::fputs(line.c_str(), stderr);
    is_bar_drawn_ = terminal_;
  }
}

Reporter::Activity::Activity(Reporter& reporter, uint64_t expected_bytes) : reporter_(reporter) {
  const std::lock_guard guard(reporter.mutex_);
  ProgressMeter& meter = reporter.meter_;
  if (reporter.activities_++ == 0) {
    meter = {};
    reporter.last_draw_ = Clock::now();
  }
  if (expected_bytes > 0) {
    meter.expected = meter.known + expected_bytes;
    meter.phase.clear();
  }
  if (reporter.painter_.joinable() || reporter.verbosity_ == Verbosity::quiet) return;
  try {
    reporter.painter_ = std::thread([&reporter] { reporter.draw_until_stopped(); });
  } catch (const std::system_error&) {
    return;  // At the task limit, the work goes on with no bar.
  }
}

Reporter::Activity::~Activity() {
  const std::lock_guard guard(reporter_.mutex_);
  if (--reporter_.activities_ == 0) reporter_.erase_bar();
}

void Reporter::set_phase(std::string phase) {
  const std::lock_guard guard(mutex_);
  meter_.phase = std::move(phase);
  // What came from a folder was announced, and never counted.
  if (!meter_.phase.empty()) meter_.expected = meter_.known = meter_.done;
}

void Reporter::Progress::reset(uint64_t done, uint64_t total) {
  const std::lock_guard guard(reporter_.mutex_);
  ProgressMeter& meter = reporter_.meter_;
  meter.known += total - std::exchange(total_, total);
  meter.done += done - std::exchange(done_, done);
  meter.resumed += done - std::exchange(resumed_, done);
}

void Reporter::Progress::advance(uint64_t bytes) {
  const std::lock_guard guard(reporter_.mutex_);
  done_ += bytes;
  reporter_.meter_.advance(bytes);
}

}  // namespace provision
