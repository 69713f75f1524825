#include "image/ignore_file.h"

#include <algorithm>
#include <span>

#include "util/paths.h"

namespace provision {
namespace {

using Parts = std::span<const std::string>;

/// Whether the pattern matches the path's start. If the path ends first, `if_short` is the answer.
bool matches_start(Parts pattern, Parts path, bool if_short) {
  if (pattern.empty()) return true;
  if (path.empty()) return if_short;
  if (pattern[0] == "**")
    return matches_start(pattern.subspan(1), path, if_short) ||
           matches_start(pattern, path.subspan(1), if_short);
  return glob_matches(pattern[0], path[0]) &&
         matches_start(pattern.subspan(1), path.subspan(1), if_short);
}

}  // namespace

IgnoreFile::IgnoreFile(std::string_view text) {
  for (const std::string& whole : lines(text)) {
    const std::string line = trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    Rule rule{.is_exception = line.starts_with('!')};
    const fs::path pattern = rule.is_exception ? trim(line.substr(1)) : line;
    for (const std::string& part : words(pattern.lexically_normal().native(), "/")) {
      // As in "**.pem".
      if (part.starts_with("**") && part != "**") rule.parts.emplace_back("**");
      rule.parts.push_back(part);
    }
    if (!rule.parts.empty()) rules_.push_back(std::move(rule));
  }
}

bool IgnoreFile::ignores(const std::string& path) const {
  const Strings parts = words(path, "/");
  bool is_ignored = false;
  for (const Rule& rule : rules_) {
    if (matches_start(rule.parts, parts, false)) is_ignored = !rule.is_exception;
  }
  return is_ignored;
}

bool IgnoreFile::may_spare_below(const std::string& folder) const {
  const Strings parts = words(folder, "/");
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return rule.is_exception && matches_start(rule.parts, parts, true);
  });
}

IgnoreFile IgnoreFile::sparing(const std::string& folder) const {
  IgnoreFile rest = *this;
  if (!ignores(folder) || may_spare_below(folder)) return rest;
  std::erase_if(rest.rules_, [&](const Rule& rule) {
    return matches_start(rule.parts, words(folder, "/"), false);
  });
  return rest;
}

}  // namespace provision
