#pragma once

// The cache as its user sees it: by package.

#include <ctime>

#include "store/cache.h"

namespace provision {

struct CachedPackage {
  /// Both are empty for a file that does not say, such as a source archive.
  std::string name;
  std::string version;
  std::string sha256;
  uint64_t bytes = 0;
  std::time_t last_used = 0;
};

/// By name, and the newest version first.
std::vector<CachedPackage> cached_packages(Cache& cache, unsigned threads);

}  // namespace provision
