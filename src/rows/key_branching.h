#pragma once

#include <set>

#include "rows/builds.h"

namespace provision {

/// The builds of each pinned package, by name.
using Packages = std::map<std::string, Builds>;

/// Makes one part of a key say what a build's does, if that says more. False if it does not.
using Refiner = bool (*)(Key& key, const Key& build);

bool refine_python(Key& key, const Key& build);
bool refine_torch(Key& key, const Key& build);
bool refine_backend(Key& key, const Key& build);
bool refine_platform(Key& key, const Key& build);
bool refine_abi(Key& key, const Key& build);

/// Fills in the parts that keys leave open, with the values that fitting builds give them.
class KeyBrancher {
 public:
  /// The packages in `without` have no say. All three must outlive this object.
  KeyBrancher(const Manifest& manifest, const Packages& packages, const Strings& without)
      : manifest_(manifest), packages_(packages), without_(without) {}

  /// Replaces each key by one for each value that fitting builds give the part. It also stays as
  /// it is if every package has a build that needs no more.
  std::set<Key> branch(const std::set<Key>& keys, Refiner refine) const;
  /// Narrows each key's GPUs, package by package, to those that one of its builds serves.
  std::set<Key> branch_gpus(std::set<Key> keys) const;

 private:
  struct Refinements {
    std::set<Key> keys;
    /// No package needs the part to be said more precisely.
    bool original_suffices = true;
  };
  Refinements refinements_of(const Key& key, Refiner refine) const;

  const Manifest& manifest_;
  const Packages& packages_;
  const Strings& without_;
};

bool all_optional(const Packages& packages);
/// Throws a usage error if the manifest may not have so many rows.
void cap_rows(const Manifest& manifest, size_t count);

}  // namespace provision
