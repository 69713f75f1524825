#pragma once

#include "install/environment.h"

namespace provision {

/// Compiles, in the environment itself, each module of provision's packages that has no bytecode.
void compile_installed(const Environment& environment, unsigned threads);

}  // namespace provision
