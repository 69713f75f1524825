#pragma once

// Which CUDA the packages of a locked row are for, as far as their names and dependencies show.

#include "project/lock.h"

namespace provision {

/// The row's own, or else the newest that a package of it needs a driver for. Empty if it has none.
Backend cuda_major_of(const LockedRow& row);

/// A package that is for another CUDA major than its row.
struct Stray {
  const LockedPackage* package = nullptr;
  Backend major;
  /// It is a GPU library, or its binaries have shown this, so the row should take its CUDA.
  bool has_a_say = false;
  /// It brings one of NVIDIA's libraries that the row also has for its own CUDA, under the same
  /// file names.
  bool overwrites = false;
};

/// An older CUDA counts only for a GPU library that is among the `roots` or overwrites something,
/// since a driver for the row's CUDA runs that too.
std::vector<Stray> strays_in(const LockedRow& row, const Backend& major, const Strings& roots);

/// torch, or else the root that brings in this CUDA. Null if the row has neither.
const LockedPackage* bringer_of(const Backend& major, const LockedRow& row, const Strings& roots);

/// Whether a package has gone back to a release from before it required any CUDA, which is no build
/// of it for another one.
bool has_escaped_cuda(const LockedRow& before, const LockedRow& after);

}  // namespace provision
