#pragma once

// sdist, git and editable packages. Each is built into a wheel that is cached by source and row,
// and from there on is installed like any other.

#include "workflow/session.h"

namespace provision {

/// What a package's receipt holds: a wheel's hash, or a digest of a source and the row's key.
std::string identity_of(const Project& project, const LockedPackage& package, const Key& key);

/// The metadata of a source package, by building it if it does not state it.
Metadata describe_source(Workspace& workspace, LockedPackage& package, const Row& row);

/// The wheel built from a source package: from the cache, from a bundle, or by building it now.
Wanted built_wheel(Workspace& workspace, const LockedPackage& package, const LockedRow& row);

}  // namespace provision
