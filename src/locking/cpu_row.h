#pragma once

#include "solve/lock_services.h"

namespace provision {

/// Of the packages that the project requires by name, those that cannot work beside a CPU torch.
/// The row's CPU alternative goes without them. Only a wheel can show this, so some are fetched.
Strings only_for_gpus(const LockedRow& row, const Project& project, const LockServices& services);

}  // namespace provision
