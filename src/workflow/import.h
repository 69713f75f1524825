#pragma once

#include "author/draft.h"
#include "session/session.h"

namespace provision {

/// Puts another tool's file into the draft, and pins what its pages of links hold.
void import_and_pin(Session& session, Draft& draft, const fs::path& file, const Scope& scope = {});

/// The name in the metadata of the sdist, archive or repository at an address.
std::string name_of_source(Session& session, const Draft& draft, const std::string& address);

}  // namespace provision
