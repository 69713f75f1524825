#pragma once

// Whether an environment has the builds, and the files of device code, for its GPUs' vendor.

#include "binary/checked_package.h"
#include "binary/finding.h"

namespace provision {

/// If it is torch or a GPU package, and is built for another vendor's GPUs than the host's,
/// with no build for those beside it.
std::optional<Finding> for_other_vendor(const CheckedPackage& package,
                                        const std::vector<CheckedPackage>& packages,
                                        const CheckHost& host);

/// If its GPU code has been moved into a file for each target, and no package has a GPU's.
std::optional<Finding> missing_device_code(const CheckedPackage& package,
                                           const std::vector<CheckedPackage>& packages,
                                           const CheckHost& host);

}  // namespace provision
