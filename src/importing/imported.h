#pragma once

#include "project/manifest.h"
#include "project/scope.h"

namespace provision {

/// What another tool's file says, in provision's terms.
struct Imported {
  struct Wheel {
    /// A URL, or a path relative to the current folder.
    std::string address;
    /// What the file allows; empty if it does not say.
    Strings hashes;
    /// The rows that have it; none if all do.
    Strings rows;
    /// Not everybody who installs the project wants it.
    bool optional = false;
    std::string group;
    /// "FILE:LINE".
    std::string line;
  };
  /// An index or a page of links that has not been asked which packages it holds.
  struct Place {
    /// A URL, or a path relative to the current folder.
    std::string address;
    /// "FILE:LINE".
    std::string line;
  };

  /// An empty list of a group hides the project's own of that name.
  std::map<Scope, Requirements> requirements;
  Strings groups;
  Strings default_groups;
  /// The packages that were not put into a list, since a pin or an editable project brings them, or
  /// a pin will have to.
  Strings supplied;
  /// What was the main list, before it came to refer to that of the project's own file.
  Requirements copies;
  /// The pyproject.toml for `requires-files`; empty if there is none.
  fs::path own_file;
  /// `exclude-newer`, and the fields of `exclude-newer-package`.
  std::string exclude_newer;
  Strings exclude_newer_fields;
  Requirements overrides;
  Requirements constraints;
  Strings without;
  std::vector<Wheel> wheels;
  std::vector<Editable> editables;
  /// With no requirements, which are in `requirements`.
  std::vector<DeclaredRow> rows;
  std::vector<IndexSpec> indexes;
  std::vector<Place> extra_indexes;
  std::vector<Place> link_pages;
  PythonVersions pythons;
  Strings platforms;
  Variables variables;
  /// The other tool's lock beside it; empty if there is none.
  fs::path lock;
  /// What could not be carried over, and what was with a change. Each has its file and line.
  Strings skipped;
  Strings notes;
  /// The one of those that says which Python was taken, if any does.
  std::string python_note;
};

struct ImportSettings {
  /// The bytes of a requirements file, given by path or URL.
  std::function<std::string(const std::string&)> read;
  std::function<PythonVersion()> python_in_use;
  /// Whether the index has no wheel of this package, and a build from source would compile CUDA.
  std::function<bool(const std::string&)> needs_prebuilt;
  /// Whether that variant's folder on PyTorch's index, or on this mirror of it, has a file that
  /// meets the requirement. True if that is not known.
  std::function<bool(const std::string& mirror, const Backend&, const Requirement&)> variant_has;
  /// The manifest has nothing yet, so a .python-version beside the file is for it too.
  bool is_whole_project = true;
};

}  // namespace provision
