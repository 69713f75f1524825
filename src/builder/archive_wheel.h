#pragma once

#include "project/lock.h"

namespace provision {

/// Makes one of NVIDIA's archives into a wheel in `folder`, laid out as NVIDIA's own wheels are
/// from CUDA 13 on. Returns its path. Nothing of the archive is run or unpacked.
fs::path wheel_of_archive(const fs::path& archive, const LockedPackage& package,
                          const fs::path& folder);

}  // namespace provision
