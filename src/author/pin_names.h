#pragma once

#include "author/add_item.h"
#include "prebuilt/finder.h"

namespace provision {

/// Pins builds of the names for each row, or for this host. Every declared row, Python and platform
/// must be served, and of derived rows one that this host can run. Throws, with nothing put, if
/// they are not.
void pin_names(Finder& finder, const Strings& names, const Key& key, const AddOptions& options,
               Draft& draft);

}  // namespace provision
