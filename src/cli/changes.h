#pragma once

#include "project/package_change.h"
#include "util/json.h"

namespace provision {

/// An indented line for each, such as "+ numpy 2.1.0" or "~ torch 2.10.0 → 2.14.0".
std::string format_changes(const PackageChanges& changes);

/// `name`, `from` and `to` of each.
Json changes_json(const PackageChanges& changes);

}  // namespace provision
