#pragma once

#include "check/gathered_check.h"
#include "check/policy.h"
#include "index/index_client.h"
#include "rows/host_fit.h"
#include "session/session.h"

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
  /// The row within those limits, where a search has found it already.
  std::optional<LockedRow> moved;
  /// It is refused for something that the same row for another CUDA would have too.
  bool rules_out_family = false;
  /// The series of torch that it is refused for; empty if another would be no better.
  std::string refused_torch;

  static RowVerdict of(Findings findings, const LockedRow& row, const CheckPolicy& policy);

  bool works() const { return mismatches.empty() && !refusal; }
  /// Whether another member of the row's family is not worth its gigabytes.
  bool rules_out(const Key& member) const;
  /// For a command that moves no version. Its hint says if `apply` would.
  std::optional<Error> refusal_with_way_out() const;
};

/// A snapshot of torch, such as NGC's, cannot be had again, so a row replaces one only if asked to.
std::optional<Error> refusal_to_replace_torch(const LockedRow& row, const Host& host);

std::string describe_unread(const Strings& packages);

/// Gives `apply`'s verdict on a row without installing it.
class RowJudge {
 public:
  struct Terms {
    CheckPolicy policy;
    FitTerms fit;
    /// Where it would be installed, which may hold its wheels already. With none, the verdict is
    /// for any machine that has the host's GPUs and driver.
    std::optional<Environment> environment;
    /// If this is set, wheels that are not at hand are fetched. Otherwise they go unread.
    IndexClient* index_client = nullptr;
    /// Device packages for other GPUs than these are left out.
    Archs gpus;
  };

  RowJudge(Session& session, Candidate candidate, Terms terms)
      : session_(session), candidate_(std::move(candidate)), terms_(std::move(terms)) {}
  RowJudge(const RowJudge&) = delete;
  RowJudge& operator=(const RowJudge&) = delete;

  RowVerdict on(const Host& host);

 private:
  BinaryCheck& gathered();
  Findings without_guesses(Findings findings) const;

  Session& session_;
  Candidate candidate_;
  Terms terms_;
  // The rest is filled in once the binaries are needed.
  LockedRow row_;
  std::map<std::string, CachedWheel> wheels_;
  Inventory inventory_;
  Strings unread_;
  std::optional<BinaryCheck> check_;
};

}  // namespace provision
