#pragma once

#include <cstdint>

#include "util/files.h"

namespace provision {

/// What this process may really use. A rented container often shows hundreds of CPUs under a
/// far smaller quota.
struct Resources {
  unsigned cpus = 1;
  uint64_t memory = UINT64_MAX;
  /// How many more threads or processes may start.
  uint64_t spare_tasks = UINT64_MAX;

  /// Narrows the values by the cgroups (version 1 or 2) found under `root`.
  void apply_cgroups(const fs::path& root);
  /// `wanted`, cut down so that a few such groups of threads fit under the task limit.
  unsigned threads(unsigned wanted) const;
};

Resources available_resources();

}  // namespace provision
