#pragma once

#include "util/text.h"

namespace provision {

/// A `.dockerignore`. A line matches a path or a folder above it, and the last that does decides.
class IgnoreFile {
 public:
  explicit IgnoreFile(std::string_view text = "");

  /// `path` is relative to the file's folder.
  bool ignores(const std::string& path) const;
  /// Whether a line with `!` may bring back something below a folder that is ignored.
  bool may_spare_below(const std::string& folder) const;
  /// For a folder that is asked for by name: without the lines that would leave nothing of it.
  IgnoreFile sparing(const std::string& folder) const;

 private:
  struct Rule {
    Strings parts;
    bool is_exception = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace provision
