#pragma once

#include "project/project.h"
#include "session/session.h"

namespace provision {

/// Warns of each name that its index does not have, with the one that was likely meant. It asks
/// once and briefly, and never fails: with no network it goes by the names that it knows.
void warn_of_unknown_names(Session& session, const Project& project, const Strings& names);

}  // namespace provision
