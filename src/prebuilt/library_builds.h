#pragma once

#include "prebuilt/sources.h"
#include "solve/lock_services.h"

namespace provision {

/// What a GPU library's own source lists for the Python and platform of a key, for the CPU and each
/// CUDA. The newest is first. None if that source is turned off. Throws if it cannot be read.
std::vector<ListedBuild> builds_of_library(Session& session, const Project& project,
                                           const GpuLibrary& library, const Key& key);

}  // namespace provision
