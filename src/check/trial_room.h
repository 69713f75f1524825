#pragma once

#include "install/environment.h"
#include "util/json.h"
#include "util/process.h"

namespace provision {

/// Runs a script of provision's in an environment's Python, where it will run the packages' code.
/// That gets a scratch folder as its home, no secrets and no proxy, and leaves nothing behind.
struct TrialRoom {
  const Environment& environment;
  Cache& cache;
  /// A site-packages folder whose packages stand in for the environment's own; may be empty.
  fs::path layer;

  /// The names of the secret ones.
  Strings withheld_variables() const;
  TempDir scratch() const;

  /// The script finds `job` in job.json. What it adds to the file `records` is the outcome's `out`.
  Outcome run(const char* script, const Json& job, std::chrono::seconds timeout,
              const ChunkSink& on_output = {}) const;
};

}  // namespace provision
