#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace provision {

/// The texts that git has merged into one with conflict marks. Each has all that merged cleanly.
struct MergeSides {
  std::string ours;
  std::string theirs;
  /// Only the styles diff3 and zdiff3 show it.
  std::optional<std::string> base;

  /// Nothing if there are no marks. Throws a usage error, with `name` and the line, if some are
  /// missing.
  static std::optional<MergeSides> of(std::string_view text, const std::string& name);
};

}  // namespace provision
