#pragma once

// What can be wrong with installed packages, apart from their binaries. A lock rules all of it out.

#include "check/surroundings.h"
#include "host/host.h"
#include "install/inventory.h"

namespace provision {

/// In the order in which Python finds them. Of several versions in one folder, the first is the one
/// whose files are there.
std::vector<Distribution> list_installed(const std::vector<fs::path>& sites);

/// The first of each name.
std::vector<const Distribution*> in_effect(const std::vector<Distribution>& installed);

/// `packages` are those in effect.
Findings check_packages(const std::vector<Distribution>& installed,
                        const std::vector<CheckedPackage>& packages, const Host& host,
                        const Python& python, const CheckHost& check_host);

/// The packages that are also installed in a folder that comes before the environment's.
Findings hidden_copies(const std::vector<Distribution>& installed,
                       const Surroundings& surroundings);

}  // namespace provision
