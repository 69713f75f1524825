#pragma once

#include "author/draft.h"
#include "importing/imported.h"
#include "session/session.h"

namespace provision {

/// Puts what another tool's file says into the draft, and returns it. What the file needs in any
/// case goes into `scope`.
Imported import_file(Session& session, Draft& draft, const fs::path& file, const Scope& scope = {});

}  // namespace provision
