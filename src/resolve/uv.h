#pragma once

#include "resolve/index_client.h"
#include "util/process.h"

namespace provision {

/// The uv program: PROVISION_UV, a new enough one on PATH, or a pinned one fetched into the cache.
class Uv {
 public:
  Uv(IndexClient& index_client, Store& store, Cache& cache)
      : index_client_(index_client), store_(store), cache_(cache) {}

  enum class Need {
    any,
    /// No older than the pinned one, if that can be had: uv knows only the Pythons of its day.
    recent
  };

  /// A command that no ambient setting of uv's or pip's affects. Thread-safe.
  Command command(const Strings& arguments, Need need = Need::any);

 private:
  fs::path find(Need need);

  IndexClient& index_client_;
  Store& store_;
  Cache& cache_;
  std::mutex mutex_;
  std::map<Need, fs::path> programs_;
};

}  // namespace provision
