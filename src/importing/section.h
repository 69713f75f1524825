#pragma once

#include <deque>

#include "importing/imported.h"

namespace provision {

/// A range of Pythons that allows 3.this has no upper end.
inline constexpr unsigned newest_python_minor = 30;

/// What a project needs in any case, or one of its extras, groups, features or environments.
struct Section {
  struct Entry {
    Requirement requirement;
    /// "FILE:LINE".
    std::string line;
  };
  struct Wheel {
    /// With its address and its marker.
    Requirement requirement;
    Strings hashes;
    std::string line;
  };

  /// Empty for the project's own.
  std::string name;
  std::string line;
  std::vector<Entry> entries;
  std::vector<Wheel> wheels;
  /// The builds of torch that it names: a backend each, and a platform if it is for only one.
  std::vector<Key> variants;
  /// The one that a version states, as in 2.5.0+cu121. It overrules those.
  Backend named_variant;
  /// The CUDA that conda would install. It binds only conda's own torch.
  Backend toolkit;
  std::string toolkit_line;
  /// The Pythons that it allows; empty if it does not say.
  PythonVersions pythons;
  std::string pythons_line;
  Variables variables;
  /// The sections that it cannot be installed together with.
  Strings rivals;

  void take_in(const Section& other);
  void allow_only(const PythonVersions& allowed, const std::string& where);
};

/// All the sections of a project, before it is settled which of them are rows.
struct Sections {
  Section main;
  /// In the order of the file.
  std::deque<Section> named;
  /// What the tool installs unasked beside `main`, and not together with the rows.
  Section usual;
  /// `main` is an environment too, with the default index's torch if it names no other.
  bool main_is_environment = false;
  bool has_conda_torch = false;
};

/// Makes a row of each section that has a torch or a Python of its own, or excludes others, and a
/// group of the rest.
void arrange(Sections sections, const ImportSettings& settings, Imported& result);

}  // namespace provision
