#pragma once

#include "check/import_failure.h"

namespace provision {

/// The imports that show whether a package works.
struct PackageSteps {
  std::string name;
  /// Its top-level modules, then its scripts', then its public submodules with the largest first.
  std::vector<ImportStep> steps;
  /// Extensions count on torch having been imported.
  bool has_binaries = false;
  /// How many parts it has to lose: its submodules, and its top level unless that is empty.
  size_t parts = 0;
  /// The size of each top-level module with all that is in it, and at least 1.
  std::map<std::string, uint64_t> bytes;

  static PackageSteps of(const Distribution& distribution);
};

/// The steps of several packages for one process. They take turns with their submodules, so that
/// each has a share of the time.
std::vector<ImportStep> in_one_process(const std::vector<PackageSteps>& packages);

}  // namespace provision
