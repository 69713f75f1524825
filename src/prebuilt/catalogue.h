#pragma once

#include "project/build_spec.h"
#include "project/source_spec.h"

namespace provision {

/// catalogue.toml: who publishes prebuilt wheels, and how to build those that nobody has.
struct Catalogue {
  struct Package {
    /// A glob.
    std::string name;
    /// Whether an ordinary requirement gets a wheel that works.
    bool on_pypi = true;
    /// Its abi3 builds for this torch or a later one also serve the torches after that.
    Version stable_from;
  };

  std::vector<SourceSpec> sources;
  std::vector<Package> packages;
  std::vector<BuildSpec> recipes;

  static const Catalogue& built_in();
  static Catalogue parse(std::string_view text, const std::string& file);

  /// Null for a package that it does not know.
  const Package* package(const std::string& name) const;
  bool is_missing_from_pypi(const std::string& name) const;
};

}  // namespace provision
