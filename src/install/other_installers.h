#pragma once

#include "install/environment.h"
#include "install/journal.h"

namespace provision {

/// What another installer has done since a transaction was killed, which undoing must respect.
Spared work_of_others(const Environment& environment, const Journal& journal);

}  // namespace provision
