#pragma once

#include "check/policy.h"
#include "rows/mismatch.h"

namespace provision {

/// Whether a row works on a host, and if not, what else might.
struct RowVerdict {
  /// What its keys and the lock show. If there are any, no binary has been looked at.
  Mismatches mismatches;
  Findings findings;
  /// The packages whose binaries were not at hand.
  Strings unread;
  /// Set if the findings stop an install.
  std::optional<Error> refusal;
  /// Metadata does not say which torch, CUDA or NumPy a wheel was built for. Its binaries do, and
  /// the row can be locked again within what they have shown.
  Limits limits;
  /// It is refused for something that the same row for another CUDA would have too.
  bool rules_out_family = false;

  static RowVerdict of(Findings findings, const LockedRow& row, const CheckPolicy& policy);

  bool works() const { return mismatches.empty() && !refusal; }
  /// For a command that moves no version. Its hint says if `apply` would.
  std::optional<Error> refusal_with_way_out() const;
};

std::string describe_unread(const Strings& packages);

}  // namespace provision
