#pragma once

// What lies around an environment, and changes what its Python does: variables, other site folders,
// and programs on PATH.

#include "binary/checked_package.h"
#include "binary/finding.h"
#include "check/compilers.h"
#include "install/environment.h"

namespace provision {

struct Surroundings {
  struct Folder {
    fs::path path;
    /// Empty for the user's own site-packages.
    std::string variable;
  };

  Root root;
  /// The folders that Python searches before the environment's, in order.
  std::vector<Folder> earlier_folders;
  /// PYTHONHOME, if it is not the interpreter's own.
  std::string wrong_home;
  bool has_compiler = false;
  bool has_python_headers = false;
  Strings missing_modules;
  /// The size of /dev/shm, if it is as small as a container's default.
  std::optional<uint64_t> small_shared_memory;
  /// Those that the loader or the driver reads.
  Variables variables;
  Compilers compilers;

  static Surroundings of(const Environment& environment);

  /// Changes when any of this does, or a folder that the loader searches.
  std::string digest() const;
  Findings findings(const std::vector<CheckedPackage>& packages, const GpuHost& gpu) const;
};

}  // namespace provision
