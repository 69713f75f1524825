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

    /// What to do in its place.
    std::string advice() const;
  };
  struct EditableEntry {
    Editable editable;
    std::string place;
  };

  std::vector<Entry> entries;
  std::vector<Entry> constraints;
  std::vector<EditableEntry> editables;
  std::vector<Option> options;
  /// Lines that provision has no way to express, each with its place and the reason.
  Strings unusable;
  /// The same for lines that are used, though not quite as pip would.
  Strings notes;

  /// Returns the bytes of a file named relative to where the first one's name is relative to.
  using Read = std::function<std::string(const std::string&)>;
  static RequirementsFile load(const std::string& name, const Read& read);

  struct Line {
    std::string text;
    size_t number = 0;
  };
  /// For a list that stands inside the file `name`.
  static RequirementsFile of_lines(const std::string& name, const std::vector<Line>& lines,
                                   const Read& read);
};

/// The name in a bare address: a wheel's, an `#egg=`, an sdist's, or a repository's. Empty if it
/// shows none.
std::string name_in_address(const std::string& address);
/// Whether its name may be only such a guess, which the source's metadata overrules.
bool is_named_after_address(const Requirement& requirement);

}  // namespace provision
