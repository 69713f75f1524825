#pragma once

#include "wheel/metadata.h"

namespace provision {

/// What can be learnt about a Python project's folder without running any of it.
struct CodeTree {
  fs::path folder;
  std::string backend = "setuptools.build_meta:__legacy__";
  Strings backend_path;
  Requirements build_requirements;
  /// Set if pyproject.toml, or an sdist's PKG-INFO, states all of it.
  std::optional<Metadata> metadata;
  /// Changes when its dependencies may have, and not when only its code has.
  std::string dependency_digest;
  /// Changes when an editable install must be made again: new scripts, version or layout.
  std::string setup_digest;
  bool imports_torch = false;
  /// Its setup.py asks the compilers for C++17 or C++14.
  bool states_old_standard = false;

  static bool is_at(const fs::path& folder);
  /// Throws a usage error if the folder holds no project. `name` is for messages.
  static CodeTree read(const fs::path& folder, const std::string& name);

  /// Whether it has sources in C, C++, Cython, Fortran or Rust.
  bool has_compiled_code() const;
  /// Whether its files speak of running nvcc.
  bool compiles_cuda() const;
  /// That, or whether they only name CUDA somewhere.
  enum class Cuda { none, named, compiled };
  Cuda cuda() const;
};

}  // namespace provision
