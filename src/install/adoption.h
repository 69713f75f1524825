#pragma once

#include "install/inventory.h"

namespace provision {

/// The SHA256 of the archive that a package's direct_url.json names; empty if there is none.
std::string direct_url_hash(const Distribution& distribution);

/// A receipt for a package that another tool installed, if its files are those of a wheel whose
/// RECORD is `wheel_files`. Every file is hashed.
std::optional<Receipt> adopt(const Distribution& distribution, const FileEntries& wheel_files,
                             const Environment& environment, unsigned threads);

}  // namespace provision
