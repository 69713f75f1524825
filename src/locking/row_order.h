#pragma once

#include "locking/row_selector.h"
#include "solve/lock_services.h"

namespace provision {

struct OrderTerms {
  /// What `--row` says.
  std::string row;
  /// The lock must not change, as under `--locked` or `--frozen`.
  bool holds_to_lock = false;
  bool offline = false;
  /// Whether pins may be fetched, to learn how fully they serve the GPUs.
  bool may_fetch = false;

  bool may_lock() const { return !holds_to_lock && !offline; }
};

/// The rows that `apply` tries, in its order.
OrConflict<std::vector<Candidate>> rows_to_try(const RowSelector& selector, const Project& project,
                                               const Destination& destination,
                                               const LockServices& services,
                                               const OrderTerms& terms);

}  // namespace provision
