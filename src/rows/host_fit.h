#pragma once

#include "host/host.h"
#include "rows/row.h"

namespace provision {

/// What counts, beside the host, for whether a row fits it.
struct FitTerms {
  /// Packages that are taken on trust.
  Strings unchecked;
  /// The groups that are to be installed.
  Strings groups;
  /// The row was asked for by name, so it may be for a CPU or for another vendor's GPU.
  bool is_named = false;

  FitTerms named() const { return {unchecked, groups, true}; }
};

/// As far as the row's keys and the lock show. None if it can run there.
Mismatches mismatches_of(const Candidate& candidate, const Host& host, const FitTerms& terms = {});

bool has_topic(const Mismatches& mismatches, Mismatch::Topic topic);

/// Throws unless the host's torch is one that the row may keep.
void require_host_torch(const Candidate& candidate, const Host& host);

}  // namespace provision
