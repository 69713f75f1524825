#pragma once

#include "workflow/workspace.h"

namespace provision {

/// All the variables that a command gets inside the project's environment. Warns if that is behind
/// the manifest. Uses no network.
Variables variables_to_run_with(Session& session, const Location& location);

}  // namespace provision
