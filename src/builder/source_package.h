#pragma once

// What describing a source package and building it have in common.

#include "builder/build_environment.h"

namespace provision {

WheelKind wheel_kind_of(const LockedPackage& package);

fs::path log_for(const std::string& identity, Cache& cache);

/// Tells one source from another, whatever row it is in.
std::string source_name(const LockedPackage& package);

/// A row's pins again, so that a build can lock the same torch.
Row row_to_build_for(const LockedRow& locked, const Manifest& manifest);

}  // namespace provision
