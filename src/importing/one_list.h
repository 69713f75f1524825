#pragma once

#include "importing/imported.h"
#include "project/pyproject.h"

namespace provision {

/// Makes what was imported from a pyproject.toml refer to that file's lists, in place of copying
/// them. What the file alone cannot say stays, such as an address from `[tool.uv.sources]`.
void refer_to_own_lists(const Pyproject& project, const fs::path& path, Imported& imported);

}  // namespace provision
