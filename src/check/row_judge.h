#pragma once

#include "check/gathered_check.h"
#include "check/row_verdict.h"
#include "index/index_client.h"
#include "rows/host_fit.h"
#include "session/session.h"

namespace provision {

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
