#pragma once

#include "install/ownership.h"
#include "sync/precompiler.h"

namespace provision {

/// The wheels that a plan installs, and where each of their files goes.
struct Arrivals {
  std::map<std::string, CachedWheel> wheels;
  /// In install order.
  std::vector<Layout> layouts;
  /// Nothing if no package changes.
  std::optional<Ownership> ownership;
};

/// Downloads and builds what is to be installed. A package that shares a path with one of those is
/// added to the plan, since install order decides whose file is used.
Arrivals fetch(const SyncServices& services, SyncPlan& plan, Precompiler& precompiler);

}  // namespace provision
