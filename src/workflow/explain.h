#pragma once

#include "check/policy.h"
#include "workflow/workspace.h"

namespace provision {

struct Explanation {
  RowSelector selector;
  /// For each of the selector's candidates, by its name. Empty where it fits.
  std::map<std::string, Mismatches> mismatches;
  /// The row that `apply` would use, or else why it would stop.
  std::string chosen;
  std::optional<Error> stop;
  /// The chosen row's packages whose binaries are not at hand.
  Strings unread;
  /// Whether the lock has the chosen row. If not, its packages are not known.
  bool locked = false;
};

/// Chooses as `apply` would, from the binaries at hand. Downloads nothing.
Explanation explain(Workspace& workspace, const std::string& row, const CheckPolicy& asked);

}  // namespace provision
