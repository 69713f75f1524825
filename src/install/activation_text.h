#pragma once

#include <map>

#include "util/environ.h"
#include "util/paths.h"

namespace provision {

/// The text of each of a venv's `activate` files, which also set `variables`.
std::map<fs::path, std::string> activation_scripts(const fs::path& prefix,
                                                   const Variables& variables = {});

/// The files through which `conda activate` sets `variables`, and `conda deactivate` restores them.
std::map<fs::path, std::string> conda_hooks(const fs::path& prefix, const Variables& variables);

}  // namespace provision
