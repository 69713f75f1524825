#pragma once

// The words for an import that has failed.

#include "binary/finding.h"

namespace provision {

/// Who needs what of whom, with none of the error's own text.
std::string describe_cause(const cause::ImportFailed& failure);
/// Follows the package's name.
std::string describe_failure(const cause::ImportFailed& failure);
std::string fix_for(const cause::ImportFailed& failure, bool has_manifest);
std::string way_to_a_python_with(const Strings& modules);

}  // namespace provision
