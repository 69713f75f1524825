#pragma once

#include "install/damage.h"
#include "util/error.h"

namespace provision {

/// Compiles, in the environment itself, each module of provision's packages that has no bytecode.
void compile_installed(const Environment& environment, unsigned threads);

/// The error for a Python of an image that could not compile here.
Error cannot_compile_for_image(const Python& python, const Root& root, const std::string& reason);

/// The bytecode of a package's modules that Python would use, and cannot read. It takes a start of
/// Python, and is for the files that Python wrote itself, of which no receipt knows.
std::vector<SpoiledBytecode> unreadable_bytecode(const Environment& environment,
                                                 const std::vector<const Distribution*>& packages);

}  // namespace provision
