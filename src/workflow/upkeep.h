#pragma once

// Looking after an environment that has been applied: verify and rollback.

#include "workflow/installation.h"

namespace provision {

struct Difference {
  std::string package;
  /// Empty if it concerns the whole package.
  std::string path;
  /// "missing", "changed", "not installed", "another build is installed", "not in the lock", or
  /// "not shown to be the locked build" for another tool's install of the right version.
  std::string kind;
};

struct VerifyOptions {
  std::string row;
  bool repair = false;
  bool import = false;
  InstallOptions install;
};

struct Verified {
  std::string row;
  size_t packages = 0;
  std::vector<Difference> differences;
  bool repaired = false;
  /// What `--import` tried, each of which worked.
  Strings tried;
};

/// Hashes every file. Throws an incompatible error if an import fails or a host torch is unfit.
Verified verify(Workspace& workspace, const VerifyOptions& options);

struct RolledBack {
  Strings restored;
  Strings removed;
};

/// Undoes the last apply that changed packages. Needs no manifest, cache or network.
RolledBack rollback(Session& session, const Environment& environment);

}  // namespace provision
