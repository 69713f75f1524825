#pragma once

#include "install/changes.h"
#include "install/inventory.h"

namespace provision {

/// Adds a copy, in STATE/displaced, of each file of the leaving packages that has been edited since
/// it was installed. Returns a warning for each, which says where the copy is.
Strings keep_edits(const Environment& environment, const Inventory& inventory,
                   const std::vector<const Distribution*>& leaving, Comparison comparison,
                   unsigned threads, Changes& changes);

}  // namespace provision
