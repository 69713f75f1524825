#pragma once

#include <map>

#include "util/environ.h"
#include "util/paths.h"
#include "util/text.h"

namespace provision {

/// Among the variables of an activation, this one is not set. It lists folders, relative to the
/// prefix, that go at the end of LD_LIBRARY_PATH.
inline constexpr const char* library_folders_variable = "_provision_libraries";
Strings library_folders_in(const fs::path& prefix, const Variables& variables);

/// Nor is this one. It is the folder of a CUDA toolkit, such as "…/nvidia/cu13", relative to the
/// prefix. That becomes CUDA_HOME and goes on PATH, unless the other variables name a toolkit, or
/// the shell names one of the same CUDA major.
inline constexpr const char* toolkit_variable = "_provision_cuda";
/// Empty if there is none.
fs::path toolkit_home_in(const fs::path& prefix, const Variables& variables);
/// The same, and empty also where the other variables name a toolkit.
fs::path offered_toolkit_in(const fs::path& prefix, const Variables& variables);
/// "13" for that folder.
std::string cuda_major_of_toolkit(const fs::path& home);

/// The text of each of a venv's `activate` files, which also set `variables`.
std::map<fs::path, std::string> activation_scripts(const fs::path& prefix,
                                                   const Variables& variables = {});

/// The files through which `conda activate` sets `variables`, and `conda deactivate` restores them.
std::map<fs::path, std::string> conda_hooks(const fs::path& prefix, const Variables& variables);

}  // namespace provision
