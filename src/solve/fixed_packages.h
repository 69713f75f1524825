#pragma once

// Packages with no version to choose: pins, and those that a requirement names by their place.

#include "solve/closure.h"
#include "solve/lock_services.h"

namespace provision {

/// The hint for a row whose Python a project's `requires-python` rules out.
inline constexpr const char* how_to_change_python =
    "remove an environment that has that Python, correct `python` in the manifest or --python, or "
    "widen the project's requires-python";

/// The package that `name @ URL` stands for, before its metadata is known.
LockedPackage direct_package(const std::string& name, const std::string& address);

/// Keeps the hash or commit of `old`, if that is the same source. `old` may be null, and so is
/// `dependent` for a requirement of the manifest's. One that is named after its address gets the
/// name in its metadata.
Node lock_address(const Requirement& requirement, const Node* dependent, const LockedPackage* old,
                  const Row& row, const LockServices& services);

Node lock_editable(const Editable& editable, const Row& row, const LockServices& services);

/// Fetches a row's pins whole, and reads their metadata, GPU targets and glibc floor. `known` rows
/// spare an index request. Throws if a wheel is another package, or its tags do not fit the row.
Nodes lock_pins(const Row& row, const std::vector<const LockedRow*>& known,
                const LockServices& services);

}  // namespace provision
