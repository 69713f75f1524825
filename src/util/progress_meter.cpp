#include "util/progress_meter.h"

#include <fmt/format.h>

#include "util/text.h"

namespace provision {
namespace {

double seconds_between(ProgressMeter::Clock::time_point from, ProgressMeter::Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

std::string minutes_and_seconds(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

void ProgressMeter::advance(uint64_t bytes) {
  last_byte = Clock::now();
  if (first_byte == Clock::time_point()) first_byte = last_byte;
  done += bytes;
}

std::string ProgressMeter::describe(bool with_bar) const {
  constexpr uint64_t width = 16;
  const auto now = Clock::now();
  const uint64_t total = std::max({expected, known, done});
  const std::string elapsed = minutes_and_seconds(seconds_between(start, now)) + " so far";
  if (total == 0) return fmt::format("{} {}", phase.empty() ? "Fetching" : phase, elapsed);

  const bool is_fetching = done < total && phase.empty();
  std::string text = is_fetching ? "Fetching" : phase.empty() ? "Unpacking" : phase;
  if (with_bar) text += fmt::format(" [{:<{}}]", std::string(done * width / total, '='), width);
  text += fmt::format(" {}/{}", human_bytes(done), human_bytes(total));
  if (done <= resumed || first_byte == Clock::time_point()) return text + " " + elapsed;

  const double seconds = seconds_between(first_byte, is_fetching ? now : last_byte);
  const double speed = static_cast<double>(done - resumed) / std::max(seconds, 0.1);
  text += fmt::format(" {}/s ", human_bytes(static_cast<uint64_t>(speed)));
  if (!is_fetching) return text + elapsed;
  return text + minutes_and_seconds(static_cast<double>(total - done) / speed + 1) + " left";
}

}  // namespace provision
