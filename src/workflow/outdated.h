#pragma once

#include "prebuilt/shortfall.h"
#include "workflow/find.h"
#include "workflow/newer_releases.h"

namespace provision {

struct Outdated {
  struct Package {
    ShownBuild pinned;
    /// A better build for the torch that it has.
    std::optional<ShownBuild> newer;
    /// The newest version that a source has, for any torch that could run.
    std::string latest;
    /// `upgrade` moves it only if it is named.
    bool held = false;
  };
  std::vector<Package> packages;
  std::vector<NewerRelease> releases;
  bool has_lock = false;

  /// These are series, and are empty if no row names a torch.
  std::string torch;
  /// The newest that every pin has a build for.
  std::string newest_torch;
  std::string next_torch;
  Mismatches blockers;
};

/// Compares the pins with the sources, and the lock with the indexes. It changes nothing.
Outdated outdated(Session& session, const Location& location, FinderOptions options);

}  // namespace provision
