#pragma once

#include "solve/lock_services.h"

namespace provision {

/// Compares a row that has just been locked with what the lock file had. It warns of a package with
/// another publisher, and fills in `new_pth`, so that a machine which never had the earlier version
/// asks for consent too.
void note_novelties(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                    const LockServices& services);

}  // namespace provision
