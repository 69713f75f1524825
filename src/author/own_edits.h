#pragma once

#include "project/project.h"
#include "project/pyproject_editor.h"

namespace provision {

/// The pyproject.toml that `add` and `remove` edit beside a manifest.
struct OwnText {
  fs::path path;
  /// What messages call it.
  std::string name;
  std::string bytes;

  /// Nothing if the manifest has no `OwnFile` on this machine.
  static std::optional<OwnText> of(const Manifest& manifest, const Location& location);
};

/// Where a requirement is written: where its name is, and a new one into the project's own list.
struct Destinations {
  bool own = false;
  bool manifest = true;

  /// `list` is that file's for the scope.
  static Destinations of(const Requirement& requirement, const Scope& scope,
                         const Manifest& manifest, const PyprojectEditor& own,
                         const std::optional<PyprojectEditor::List>& list);
};

}  // namespace provision
