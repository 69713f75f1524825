#pragma once

// Some sources give the compilers options that no variable overrules. These functions write a
// script into `scratch` that corrects them, and change a build's variables so that it is called.

#include "util/environ.h"

namespace provision {

/// torch adds the standard that it needs only where a source names none.
void raise_standard_to_cxx20(const fs::path& scratch, Variables& variables);

/// A source that lists every GPU itself, as Mamba's does, takes nine times as long as it need. It
/// then compiles only for TORCH_CUDA_ARCH_LIST.
void keep_to_listed_gpus(const fs::path& scratch, Variables& variables);

}  // namespace provision
