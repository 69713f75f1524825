#pragma once

#include "workflow/lock.h"

namespace provision {

/// Each row that has changed or gone, with its packages.
std::string describe_changed_rows(const Locked& locked);

}  // namespace provision
