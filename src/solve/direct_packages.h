#pragma once

// Packages that a requirement names by their place, so that there is no version to choose.

#include "solve/closure.h"
#include "solve/lock_services.h"

namespace provision {

/// The package that `name @ URL` stands for, before its metadata is known.
LockedPackage direct_package(const std::string& name, const std::string& address);

/// Keeps the hash or commit of `old`, if that is the same source. `old` may be null, and so is
/// `dependent` for a requirement of the manifest's.
Node lock_address(const Requirement& requirement, const Node* dependent, const LockedPackage* old,
                  const Row& row, const LockServices& services);

Node lock_editable(const Editable& editable, const Row& row, const LockServices& services);

}  // namespace provision
