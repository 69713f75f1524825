#pragma once

#include "author/draft.h"
#include "prebuilt/upgrade_plan.h"
#include "workflow/lock.h"

namespace provision {

struct Upgraded {
  Draft::Saved manifest;
  /// Nothing if only pins were to move, or there is no lock yet.
  std::optional<Locked> lock;
};

/// Moves the pins to newer builds, with the keys of declared rows, and the lock to newer releases.
/// Either both files are written, or neither.
Upgraded upgrade(Session& session, const Location& location, const UpgradeRequest& request,
                 const FinderOptions& options, const LockCommand& command);

}  // namespace provision
