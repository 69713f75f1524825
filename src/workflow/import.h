#pragma once

#include "author/draft.h"
#include "session/session.h"

namespace provision {

/// Puts another tool's file into the draft, and pins what its pages of links hold.
void import_and_pin(Session& session, Draft& draft, const fs::path& file, const Scope& scope = {});

}  // namespace provision
