#pragma once

#include "install/environment.h"
#include "project/package_change.h"
#include "session/session.h"

namespace provision {

struct RolledBack {
  Strings restored;
  Strings removed;
  PackageChanges changes;
};

/// Undoes the last apply that changed packages. Needs no manifest, cache or network.
RolledBack rollback(Session& session, const Environment& environment);

}  // namespace provision
