#pragma once

#include "project/lock.h"

namespace provision {

/// Both sides of a lock that has conflict marks; nothing if it has none. No row of the result is
/// fresh, and a row has a package twice where the sides differ, with the newer version first. So it
/// is only good for locking again.
std::optional<Lock> both_sides_of_lock(std::string_view bytes, const std::string& name);

}  // namespace provision
