#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace provision {

struct IniEntry {
  std::string section;
  std::string key;
  /// Continuation lines are joined by newlines.
  std::string value;
};

/// Reads what Python's configparser does, skipping lines that make no sense.
std::vector<IniEntry> parse_ini(std::string_view text, std::string_view separators = "=:");

}  // namespace provision
