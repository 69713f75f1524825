#pragma once

#include "session/destination.h"
#include "sync/prepare.h"

namespace provision {

/// Makes the change as one transaction, and first the venv if there is none. `destination` has
/// write access, and had it when the plan was made. `approve` sees the environment as it will be,
/// and by throwing leaves it as it was. False, with nothing done, if another process has made the
/// venv meanwhile.
bool commit(Session& session, Destination& destination, const SyncPlan& plan, Prepared prepared,
            const std::function<void()>& approve = {});

}  // namespace provision
