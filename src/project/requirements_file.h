#pragma once

#include <functional>

#include "project/manifest.h"

namespace provision {

/// A requirements.txt with the files that it includes.
struct RequirementsFile {
  struct Entry {
    /// For a local wheel, `url` holds its path.
    Requirement requirement;
    Strings hashes;
    /// "FILE:LINE".
    std::string place;
  };
  /// An option such as `--index-url`, by its long name.
  struct Option {
    std::string name;
    std::string value;
    std::string place;
  };

  std::vector<Entry> entries;
  Requirements constraints;
  std::vector<Editable> editables;
  std::vector<Option> options;
  /// Lines that provision has no way to express, each with its place and the reason.
  Strings unusable;

  /// `read` returns the bytes of a file named relative to where `name` is relative to.
  static RequirementsFile load(const std::string& name,
                               const std::function<std::string(const std::string&)>& read);
};

}  // namespace provision
