#pragma once

#include "solve/lock_request.h"
#include "solve/torches.h"

namespace provision {

/// The terms of one try at locking a row. They start strict, since that is quick and usually right.
struct Leeway {
  LockRequest request;
  Search reach = Search::until_best;
  /// See OfferRules.
  bool presumes_cuda = true;
};

/// Why a try has no solution, with the facts that tell whether more leeway could help.
struct Impasse {
  Error conflict;
  /// Set if torch was the solver's to choose.
  std::optional<TorchRequest> open_torch;
  bool has_presumed = false;
};

Either<LockedRow, Impasse> try_to_lock(const Leeway& leeway, const Manifest& manifest,
                                       const LockServices& services);

}  // namespace provision
