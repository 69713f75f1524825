#pragma once

// Whether GPU libraries get to use the GPU. They load their GPU code late, and go on without it if
// it fails, so no import shows this.

#include "binary/checked_package.h"
#include "binary/finding.h"

namespace provision {

/// The folders of NVIDIA's packages that some package opens libraries from and does not look in.
/// They are the same on any host. None is among them that would hide another package's library.
Strings folders_out_of_reach(const std::vector<CheckedPackage>& packages, const CheckHost& host);

/// Adds what keeps each GPU library from this host's GPUs, in the place of what `findings` says of
/// the same files.
void check_gpu_use(const std::vector<CheckedPackage>& packages, const CheckHost& host,
                   Findings& findings);

}  // namespace provision
