#pragma once

// Finds versions that import together. `apply` and `doctor --fix` both use it, each with its own
// way to solve.

#include "check/import_trial.h"
#include "index/index_client.h"

namespace provision {

struct ImportSearchServices {
  /// The releases of one of a row's packages, newest first. None if it cannot move.
  std::function<std::vector<Release>(const LockedRow& row, const LockedPackage& package)> releases;
  /// What the project asks of versions, so that others are not tried.
  Requirements stated;
  /// The row within these limits, with the `exact` versions and as few other changes as can be.
  std::function<std::optional<LockedRow>(const Limits& limits, const Requirements& exact)> solve;
  /// ImportTrial's `again` and `of_all`, as they would come out with this row installed.
  std::function<std::optional<Finding>(const LockedRow& row, const Finding& failed)> try_again;
  std::function<Findings(const LockedRow& row, const Findings& failed)> try_all;
  /// Called last, with the row that stays or is taken.
  std::function<void(const LockedRow& row)> settle_on;
  std::reference_wrapper<Reporter> reporter;
};

struct ImportingVersions {
  LockedRow row;
  /// What the search has found, each with its reason.
  Limits limits;
};

/// No search makes more tries than this.
inline constexpr int most_import_tries = 48;

/// Whether this ends a search for want of an index, or of room for a try.
bool cuts_search_short(const Error& error);

/// The row that has the fewest failures of those that were tried. Nothing unless it has fewer than
/// `row`, whose own are `findings`.
std::optional<ImportingVersions> find_importing_versions(const LockedRow& row,
                                                         const Findings& findings,
                                                         const ImportSearchServices& services);

}  // namespace provision
