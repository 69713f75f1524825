#pragma once

#include "check/row_verdict.h"
#include "sync/fetch.h"

namespace provision {

/// Wheels that have been fetched and checked.
struct Prepared {
  Arrivals arrivals;
  /// A digest of the packages and the host that were checked; empty if there was no check.
  std::string digest;
  /// As the environment's state keeps them.
  Json findings = Json::array();
  RowVerdict verdict;
  std::unique_ptr<Precompiler> precompiler;
  /// For an image of a CUDA row: the oldest release whose driver runs it.
  std::string oldest_cuda;

  /// Throws the verdict's refusal. If it has none, warns of the findings and gets ready to commit.
  void accept(Reporter& reporter);
};

/// A check that has passed is not repeated while neither the packages nor the host have changed.
/// The verdict is then empty, so that its warnings are not repeated either.
Prepared fetch_and_check(const SyncServices& services, SyncPlan& plan, const Host& host);

}  // namespace provision
