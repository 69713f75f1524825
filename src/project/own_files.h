#pragma once

#include <string>
#include <vector>

#include "util/paths.h"

namespace provision {

// Which files in a user's folder are the user's own work.

/// Whether a tool has left this in a project: a repository's own data, an environment, a cache, a
/// container image.
bool is_left_by_tool(const fs::path& path);

/// Changes when a wheel that is built from this folder may. `others` are no part of it.
std::string digest_of_own_files(const fs::path& folder, const std::vector<fs::path>& others);

}  // namespace provision
