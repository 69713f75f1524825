#pragma once

#include "importing/imported.h"

namespace provision {

/// For a file that exists.
bool is_script(const fs::path& path);

/// False for a pyproject.toml that holds only the settings of tools.
bool lists_dependencies(const fs::path& path);

/// Reads a pixi.toml, a pyproject.toml, a conda environment, a script or a requirements file, by
/// its name.
Imported read_foreign_file(const fs::path& path, const ImportSettings& settings);

}  // namespace provision
