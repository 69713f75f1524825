#pragma once

// What the user has to know, or agree to, before anything from an arriving package runs.

#include "sync/sync_plan.h"

namespace provision {

/// Throws an integrity error if the lock says that an arriving package has gained a file which runs
/// when Python starts, and nobody has agreed to that. Warns of a pin with another publisher.
void vet_plan(const SyncServices& services, const SyncPlan& plan);

/// The same by the wheels and what they replace. Of a package that is new, such a file is only
/// told.
void vet_wheels(const SyncServices& services, const SyncPlan& plan,
                const std::map<std::string, CachedWheel>& wheels);

}  // namespace provision
