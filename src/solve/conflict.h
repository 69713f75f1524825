#pragma once

#include "solve/version_search.h"

namespace provision {

/// Where to learn why a row cannot use the files that an index has.
struct ConflictContext {
  const Row& row;
  const Nodes& fixed;
  Offers& offers;
  IndexClient& index_client;
  /// Null if torch is pinned, or is the host's.
  const TorchRequest* torch = nullptr;
  /// What the solver has seen as part of the packages' own requirements.
  const Limits& limits;
  const Requirements& constraints;
  const Requirements& overrides;
};

/// The solver's reasons, with the files that were passed over, why, and the edit that would help.
Error explain_conflict(const Unsolvable& conflict, const std::vector<VersionSearch::Wish>& wishes,
                       const ConflictContext& context);

}  // namespace provision
