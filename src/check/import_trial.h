#pragma once

// Imports packages as their user would: in one process where that passes, and apart only to place
// the blame.

#include "check/import_failure.h"
#include "host/host.h"
#include "session/session.h"

namespace provision {

struct Trials {
  /// What worked, as in "import torch".
  Strings tried;
  /// The packages whose top-level modules were all imported, and the others.
  Strings imported;
  Strings not_imported;
  Findings findings;
};

/// An environment, and what to import there.
struct ImportTrial {
  Environment environment;
  /// In the order in which Python finds them.
  std::vector<Distribution> installed;
  /// Beside torch, which is always first. Those that are not installed are passed over.
  Strings packages;
  /// Taken on trust.
  Strings skipped;
  bool has_gpu = false;
  /// A site-packages folder whose packages stand in for the environment's own; may be empty.
  fs::path layer;

  /// Every package's modules, with its scripts' and, while there is time, its public submodules.
  /// The modules that `failed` is about are imported whatever the time.
  Trials of_all(Session& session, const Findings& failed = {}) const;
  /// Only the import that this finding is about. Nothing if it no longer fails.
  std::optional<Finding> again(Session& session, const Finding& failed) const;
};

/// A GPU that a flag or a file names is not there to be used.
bool has_real_gpu(const Settings& settings, const Host& host);

}  // namespace provision
