#pragma once

#include "locking/candidates.h"
#include "rows/selection.h"
#include "session/destination.h"
#include "solve/lock_services.h"

namespace provision {

/// Where the rows to choose from come from.
enum class RowsFrom { manifest, lock };

/// The rows of a project and the host that they are matched against.
struct RowSelector {
  /// With their locked alternatives.
  std::vector<Candidate> candidates;
  Host host;
  RowsFrom from = RowsFrom::manifest;
  std::string manifest_name;
  /// The manifest states no glibc.
  bool glibc_is_open = false;
  FitTerms terms;
  struct Order {
    /// What `--row` says.
    std::string row;
    /// The lock must not change, as under `--locked` or `--frozen`.
    bool holds_to_lock = true;
    bool offline = false;

    /// If so, `choose` gives alternatives that are not locked yet where no row fits.
    bool may_lock() const { return !holds_to_lock && !offline; }
  } order;
  /// The host's, before any were forgotten.
  GpuHost probed;

  /// `manifest` is the project's own, or a variation on it.
  static RowSelector of(Session& session, Project& project, const Manifest& manifest,
                        const Destination& destination, RowsFrom from = RowsFrom::manifest);

  /// Sets the order, and forgets those GPUs that have no say in it: all of them if the named row is
  /// for another vendor's, and integrated ones if no row is to be had for them.
  /// `of` has done so for the default order.
  void take_order(Order wanted, Reporter& reporter);

  /// The rows to try, best first: the one that `row` names, or all that fit.
  OrConflict<std::vector<Candidate>> choose(const std::string& row) const;
  /// The first of those, or else it throws.
  Candidate best(const std::string& row) const { return or_throw(choose(row))[0]; }
  /// The rows that `apply` tries, in its order. Pins may have to be fetched, to learn how fully
  /// they serve the GPUs.
  OrConflict<std::vector<Candidate>> rows_to_try(const Project& project,
                                                 const std::optional<Environment>& environment,
                                                 const LockServices& services,
                                                 bool may_fetch) const;

 private:
  std::vector<Candidate> named_by(const std::string& row) const;
};

/// The lock for a bundle whose manifest has not been edited, since that holds only some rows.
RowsFrom usual_rows_from(const Project& project);

}  // namespace provision
