#pragma once

#include "audit/osv.h"
#include "workflow/workspace.h"

namespace provision {

struct AuditOptions {
  /// Only the rows of this name; all if it is empty.
  std::string row;
  Url service;
  /// Globs over the names that may be sent, wherever they come from.
  Strings public_names;
  /// IDs that are not to count.
  Strings ignored;
};

struct Audited {
  struct Unchecked {
    std::string package;
    std::string version;
    std::string reason;

    auto operator<=>(const Unchecked&) const = default;
  };

  /// What an index says has the ID "quarantined", "yanked" or "missing".
  std::vector<Vulnerability> vulnerabilities;
  size_t ignored = 0;
  /// How many releases OSV was asked about.
  size_t checked = 0;
  std::vector<Unchecked> unchecked;
  /// Set if an index could not be asked.
  std::optional<Error> index_failure;
};

/// Covers all that the lock's rows have, with their groups and what they are built with.
Audited audit(Workspace& workspace, const AuditOptions& options);

}  // namespace provision
