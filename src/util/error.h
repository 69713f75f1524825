#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace provision {

/// The process's exit status.
enum class Code {
  failure = 1,
  usage = 2,
  incompatible = 3,
  integrity = 4,
  network = 5,
  stale = 6,
  vulnerable = 7
};

/// The one error type: an exit code, the cause, and what the user can do about it.
class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message, std::string hint = {})
      : std::runtime_error(message), code_(code), hint_(std::move(hint)) {}

  Code code() const { return code_; }
  const std::string& hint() const { return hint_; }

  /// The first line of the message.
  std::string headline() const { return message().substr(0, message().find('\n')); }
  /// The first line as it was before the last `within`.
  std::string cause() const;

  /// The same error, with what the caller was working on put in front.
  Error within(std::string_view subject) const;
  Error with_hint(std::string hint) const;
  /// The text of a JSON object, whose fields `--json` prints beside the error.
  Error with_details(std::string json) const;
  const std::string& details() const { return details_; }

  /// Whether freeing space would help.
  bool is_disk_full() const { return disk_full_; }
  Error as_disk_full() const;

  bool is_conflict() const { return is_conflict_; }

 protected:
  bool is_conflict_ = false;

 private:
  std::string message() const { return what(); }

  size_t context_length_ = 0;
  Code code_;
  std::string hint_;
  std::string details_;
  bool disk_full_ = false;
};

/// What was asked for cannot be had together, although nothing has failed. Another row, or other
/// versions, may do.
struct Conflict : Error {
  explicit Conflict(const std::string& message, std::string hint = {})
      : Error(Code::incompatible, message, std::move(hint)) {
    is_conflict_ = true;
  }
};

/// The error for a failed system call, as in "cannot ACTION PATH: REASON".
Error system_failure(std::string_view action, std::string_view path, int number);

}  // namespace provision
