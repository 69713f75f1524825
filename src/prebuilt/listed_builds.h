#pragma once

#include "session/session.h"
#include "solve/lock_services.h"

namespace provision {

/// Answers `LockServices::list_builds`. Throws a network error if a source is down, and what is
/// wanted is not listed.
std::vector<ListedBuild> listed_builds(Session& session, const Project& project,
                                       const ListingRequest& request);

}  // namespace provision
