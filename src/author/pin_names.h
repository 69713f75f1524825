#pragma once

#include "author/add_item.h"
#include "prebuilt/situations.h"

namespace provision {

/// What a search of the sources for a project works with.
struct Searching {
  Finder& finder;
  const Project& project;
  const Here& here;
  Reporter& reporter;
};

/// Pins builds of the names for each row, or for this host. Every declared row, Python and platform
/// must be served, and of derived rows one that this host can run. Throws, with nothing put, if
/// they are not.
void pin_names(const Searching& searching, const Strings& names, const Key& key,
               const AddOptions& options, Draft& draft);

}  // namespace provision
