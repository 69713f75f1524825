#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

namespace provision {

/// How new a file may be: a time, or an age that it must have reached. The default allows any.
class Cutoff {
 public:
  /// Reads "2026-03-01", which means that day's end in UTC, "2026-03-01T12:00:00Z", "7 days",
  /// "1 week 2 days", "36h" and "P7D".
  static std::optional<Cutoff> parse(const std::string& text);
  static constexpr const char* examples = "\"7 days\", 2026-03-01 or 2026-03-01T12:00:00Z";

  bool empty() const { return time_.empty(); }
  /// As "2026-03-01T23:59:59" in UTC; empty if there is no limit.
  const std::string& time() const { return time_; }
  /// The same for all spellings, and whenever it is asked. Locks hash this.
  std::string str() const { return age_ ? std::to_string(age_->count()) + "s" : time_; }
  /// A file whose upload time is not known is never too new.
  bool excludes(const std::string& upload_time) const {
    return !empty() && upload_time.substr(0, time_.size()) > time_;
  }

 private:
  std::string time_;
  std::optional<std::chrono::seconds> age_;
};

/// `exclude-newer`, and its exceptions.
struct CoolingOff {
  Cutoff usual;
  /// By globs over normalised names.
  std::map<std::string, Cutoff> exceptions;

  /// A name that is spelled out goes before a glob.
  const Cutoff& of(const std::string& package) const;
  /// Empty if nothing is set. Locks hold this.
  std::string str() const;
};

}  // namespace provision
