#pragma once

#include "project/project.h"
#include "session/session.h"

namespace provision {

/// The GPUs that a build for this key is for: those of --gpu, else the key's, else the visible
/// ones.
GpuCode targets_for(Session& session, const Location& location, const Key& key);

}  // namespace provision
