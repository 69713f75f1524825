#pragma once

#include "resolve/catalog.h"
#include "util/process.h"

namespace provision {

/// The uv program: PROVISION_UV, a new enough one on PATH, or a pinned one fetched into the cache.
class Uv {
 public:
  Uv(Catalog& catalog, Store& store, Cache& cache)
      : catalog_(catalog), store_(store), cache_(cache) {}

  /// A command that no ambient setting of uv's or pip's affects. Thread-safe.
  Command command(const Strings& arguments);

 private:
  fs::path find();

  Catalog& catalog_;
  Store& store_;
  Cache& cache_;
  std::mutex mutex_;
  fs::path program_;
};

}  // namespace provision
