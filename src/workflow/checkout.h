#pragma once

#include "workflow/session.h"

namespace provision {

/// Puts the source of an sdist or git package into `scratch`, and returns the project's folder.
/// An editable project stays where it is. Fills in the package's commit, or its hash and size.
fs::path check_out(Workspace& workspace, LockedPackage& package, const fs::path& scratch);

}  // namespace provision
