#pragma once

#include "author/draft.h"
#include "session/session.h"

namespace provision {

/// If one of these new names brings a package whose authors publish its kernels, has the manifest
/// ask for those of the GPUs in question, and says how large they are. Since the package works
/// without them, a failure is only a warning.
void add_kernels_for(const Strings& names, Session& session, Draft& draft);

}  // namespace provision
