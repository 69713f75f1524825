#pragma once

#include "workflow/installation.h"
#include "workflow/locking.h"

namespace provision {

struct ApplyOptions {
  std::string row;
  bool locked = false;
  bool frozen = false;
  bool dry_run = false;
  bool require_gpu = false;
  bool compile_bytecode = false;
  bool break_system_packages = false;
  InstallOptions install;
  LockOptions lock;
};

struct Applied {
  std::string row;
  std::string key;
  Environment environment;
  /// In commit order. It includes `repaired`.
  Strings installed;
  Strings repaired;
  Strings adopted;
  Strings removed;
  size_t packages = 0;
  bool lock_written = false;
};

/// The rows of a project and the host that they are matched against.
struct Survey {
  std::vector<Candidate> candidates;
  Host host;

  static Survey of(Workspace& workspace, const Manifest& manifest, const Destination& destination,
                   bool frozen);
  /// The rows to try, best first: the one that `row` names, or all that fit.
  std::vector<Candidate> choose(const std::string& row, const Strings& unchecked,
                                const std::string& manifest) const;
};

/// Probe, pick a row, lock it if needed, fetch, check and commit. A failure leaves the lock as
/// it was.
Applied apply(Workspace& workspace, const ApplyOptions& given);

}  // namespace provision
