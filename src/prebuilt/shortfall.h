#pragma once

// Saying why no torch serves all the packages.

#include "prebuilt/choice.h"

namespace provision {

struct NearestMiss {
  /// Nothing if the situation can have no torch at all.
  std::optional<Key> torch_key;
  /// For each package that has no build for it.
  Mismatches blockers;

  /// The torch that serves the most packages, and misses the others by the least.
  static NearestMiss of(const Situation& situation, const Supplies& supplies);
};

/// Rows of cells: package against torch, with the backends of the builds that could run there.
/// `pins` are others that the manifest has. None if there is no such build.
std::vector<Strings> build_table(const Situation& situation, const Supplies& supplies,
                                 const std::vector<Pin>& pins, const NearestMiss& miss);

/// Why the situation can have no torch at all.
Mismatch why_no_torch(const Situation& situation);

}  // namespace provision
