#pragma once

#include "host/host.h"
#include "project/project.h"
#include "session/session.h"

namespace provision {

Host host_for_builds(Session& session, const Location& location);

/// The GPUs that a build for this key is for: those of --gpu, else the key's, else the visible
/// ones.
GpuCode targets_for(Session& session, const Location& location, const Key& key);

/// The same for a release of a package, which may not support them all, or not in one build. Those
/// that only the key names are left out, and for any other it throws a conflict. Never empty,
/// though its one item may be.
std::vector<GpuCode> builds_for(Session& session, const Project& project, const Key& key,
                                const std::string& package, const Version& version);

}  // namespace provision
