#pragma once

#include "project/manifest.h"

namespace provision {

/// The lists of a pyproject.toml, as they are written.
struct Pyproject {
  /// What messages call the file.
  std::string file;
  /// Normalised; empty if it has no `[project]`.
  std::string name;
  std::string requires_python;
  /// False if only its build backend can tell.
  bool states_dependencies = false;
  bool states_extras = false;
  Requirements dependencies;
  Groups extras;
  /// `[dependency-groups]`, each with those that it includes.
  Groups groups;
  /// The groups that cannot be locked with the rest, each with the reason.
  std::map<std::string, std::string> unusable_groups;
  /// The packages to which `[tool.uv.sources]` gives a repository, an address or a folder in every
  /// list that has them, each with that folder if it is one.
  std::map<std::string, std::string> placed;
  /// What `[tool.uv]` says of versions, which only `import` carries over.
  Cutoff exclude_newer;
  Requirements constraints;
  Requirements overrides;
  /// Set if a dependency or an extra has a line that cannot be read. A build backend may read it.
  std::optional<Error> fault;

  static Pyproject parse(std::string_view bytes, const std::string& file);

  /// With the packages of each extra in place of a requirement such as "THIS[extra]". One on an
  /// extra that is not stated stays.
  Requirements expanded(const Requirements& requirements) const;
};

/// The pyproject.toml whose lists count as the manifest's own.
struct OwnFile {
  /// As the manifest would write it; empty if there is none.
  std::string path;
  /// Null if the project is not installed, and `requires-files` names the file.
  const Editable* editable = nullptr;

  /// The first that `requires-files` names, or else that of the editable project in the manifest's
  /// folder or above it. One that lies below may be anybody's checkout.
  static OwnFile of(const Manifest& manifest);
};

bool is_pyproject(const std::string& path);
/// Whether a relative path is ".", "..", "../.." and so on.
bool leads_only_up(const fs::path& folder);

/// The entry of a table whose key is this name, once it is normalised.
const Toml& entry_named(const Toml& table, const std::string& name);

}  // namespace provision
