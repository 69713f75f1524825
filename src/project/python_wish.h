#pragma once

#include "project/project.h"

namespace provision {

/// What a project's files say of its Python, for where the manifest leaves that open.
struct PythonWish {
  /// That of `.python-version`; empty if there is none that `ranges` allow.
  PythonVersion stated;
  /// Each `requires-python` of its own pyproject.toml and of its editable projects.
  Strings ranges;

  static PythonWish of(const Manifest& manifest, const Location& location, Reporter& reporter);

  bool allows(const PythonVersion& python) const;
};

/// The first line of a `.python-version` that is no comment.
struct PythonVersionFile {
  std::string text;
  size_t line = 0;

  /// With no text if the file is absent or empty.
  static PythonVersionFile read(const fs::path& path);
  /// Empty for what is no version of CPython, such as the name of one of pyenv's environments.
  PythonVersion version() const;
};

}  // namespace provision
