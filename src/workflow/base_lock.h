#pragma once

#include "oci/base.h"
#include "workflow/workspace.h"

namespace provision {

// The lock's digest for the name of a base image.

/// A relative folder is beside the manifest, or if an option names it, in the current folder.
std::unique_ptr<Base> open_base(Workspace& workspace, const ImageName& name, bool is_from_option);

/// Gives `lock` the digest of the manifest's base, unless it has one that may stay.
void lock_base(Workspace& workspace, bool upgrades, Lock& lock);

}  // namespace provision
