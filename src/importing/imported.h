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

  std::map<Scope, Requirements> requirements;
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
};

struct ImportSettings {
  /// The bytes of a requirements file, given by path or URL.
  std::function<std::string(const std::string&)> read;
  std::function<PythonVersion()> python_in_use;
  /// Whether the index has no wheel of this package, and a build from source would compile CUDA.
  std::function<bool(const std::string&)> needs_prebuilt;
  /// The manifest has nothing yet, so a .python-version beside the file is for it too.
  bool is_whole_project = true;
};

}  // namespace provision
