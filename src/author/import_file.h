#pragma once

#include "author/draft.h"
#include "importing/imported.h"
#include "session/session.h"

namespace provision {

/// Gives the name in the metadata of the source at an address.
using NameOfSource = std::function<std::string(const std::string& address)>;

/// Puts what another tool's file says into the draft, and returns it. What the file needs in any
/// case goes into `scope`.
Imported import_file(Session& session, Draft& draft, const fs::path& file, const Scope& scope,
                     const NameOfSource& name_of);

}  // namespace provision
