#pragma once

#include <set>

#include "project/lock.h"
#include "wheel/metadata.h"

namespace provision {

/// A package of a row, with what it requires.
struct Node {
  LockedPackage package;
  Metadata metadata;
};

using Nodes = std::map<std::string, Node>;

/// Calls `visit(dependent, requirement)` for every requirement that applies, starting from `roots`
/// and following extras. `dependent` is null for a root. `visit` may add to `nodes`.
void walk(const Requirements& roots, const Nodes& nodes, const MarkerValues& markers,
          const std::function<void(const Node*, const Requirement&)>& visit);

/// Fills in each package's `needs` and `groups`, and removes those that nothing requires.
void link(Nodes& nodes, const Requirements& roots, const Groups& groups,
          const MarkerValues& markers);

/// torch's dependencies, torch, the pins, the rest, and the editable projects; each by name.
std::vector<LockedPackage> in_install_order(const Nodes& nodes, const MarkerValues& markers);

}  // namespace provision
