#include "spec/cooling_off.h"

#include <fmt/chrono.h>

#include <ctime>

#include "util/cursor.h"
#include "util/text.h"

namespace provision {
namespace {

std::optional<std::time_t> moment_in(std::string text) {
  constexpr size_t date_length = 10;
  constexpr size_t time_length = 19;
  if (text.size() < date_length) return std::nullopt;
  if (text.size() == date_length) text += "T23:59:59";
  // TOML allows a space there.
  if (text[date_length] == ' ') text[date_length] = 'T';
  if (text.size() > time_length && text[time_length] == '.')
    text.erase(time_length, text.find_first_of("Z+-", time_length) - time_length);
  if (text.size() == time_length) text += "Z";
  std::tm time{};
  const char* end = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S%z", &time);
  if (end == nullptr || *end != '\0') return std::nullopt;
  const long offset = time.tm_gmtoff;
  return timegm(&time) - offset;
}

/// Months and years have no fixed length, and a lone `m` could be either a month or a minute.
std::optional<std::chrono::seconds> length_of_unit(const std::string& unit, bool is_iso_time) {
  if (includes(words("w wk week weeks"), unit)) return std::chrono::weeks(1);
  if (includes(words("d day days"), unit)) return std::chrono::days(1);
  if (includes(words("h hr hrs hour hours"), unit)) return std::chrono::hours(1);
  if (includes(words("min mins minute minutes"), unit) || (is_iso_time && unit == "m"))
    return std::chrono::minutes(1);
  return std::nullopt;
}

std::optional<std::chrono::seconds> age_in(const std::string& text) {
  constexpr std::chrono::years oldest(50);
  constexpr uint64_t largest_count = 100'000'000;
  const std::string plain = lower(text);
  Cursor cursor{plain};
  const bool is_iso = cursor.accept("p");
  bool is_iso_time = false;
  std::chrono::seconds age(0);
  do {
    is_iso_time = is_iso_time || (is_iso && cursor.accept("t"));
    const auto count = to_number(cursor.take_while(is_digit));
    cursor.skip_spaces();
    const std::string unit(
        cursor.take_while([&](char c) { return is_alpha(c) && (!is_iso || c != 't'); }));
    const auto length = length_of_unit(unit, is_iso_time);
    if (!count || !length || *count > largest_count) return std::nullopt;
    age += *length * static_cast<int64_t>(*count);
    if (age > oldest) return std::nullopt;
    cursor.accept(",");
    cursor.skip_spaces();
  } while (!cursor.done());
  return age;
}

}  // namespace

std::optional<Cutoff> Cutoff::parse(const std::string& text) {
  Cutoff cutoff;
  cutoff.age_ = age_in(trim(text));
  const std::optional<std::time_t> moment =
      cutoff.age_ ? std::time(nullptr) - cutoff.age_->count() : moment_in(trim(text));
  if (!moment) return std::nullopt;
  cutoff.time_ = fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(*moment));
  return cutoff;
}

const Cutoff& CoolingOff::of(const std::string& package) const {
  if (const auto found = exceptions.find(package); found != exceptions.end()) return found->second;
  for (const auto& [pattern, cutoff] : exceptions) {
    if (glob_matches(pattern, package)) return cutoff;
  }
  return usual;
}

std::string CoolingOff::str() const {
  std::string text = usual.str();
  for (const auto& [pattern, cutoff] : exceptions)
    text += fmt::format(" {}={}", pattern, cutoff.empty() ? "false" : cutoff.str());
  return trim(text);
}

}  // namespace provision
