#pragma once

// From libraries that do not load to what that means for their package. docs/binary-check.md has
// the rules.

#include "binary/load_model.h"

namespace provision {

Findings judge_libraries(const CheckedPackage& package, LoadModel& model, const CheckHost& host);

/// The extension modules that this Python can import, and the libraries of torch operators that the
/// package's code loads.
std::vector<const Library*> used_libraries(const CheckedPackage& package, const CheckHost& host);

}  // namespace provision
