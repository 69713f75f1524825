#pragma once

#include "project/project.h"

namespace provision {

/// The manifest's text with no password or token. `what` is the thing that many will get, such as
/// "bundle", for the warnings.
std::string manifest_to_share(const Project& project, std::string_view what, Reporter& reporter);

}  // namespace provision
