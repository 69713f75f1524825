#pragma once

// Scripts that start an environment's Python, whatever its path holds.

#include "wheel/metadata.h"

namespace provision {

/// The script for an entry point.
std::string launcher(const EntryPoint& point, const fs::path& python);

/// A wheel's own script, with its `#!python` line replaced.
std::string with_interpreter(std::string_view script, const fs::path& python);

/// Whether a script made here, or by another installer, starts a Python in this folder.
bool starts_python_in(std::string_view script, const fs::path& folder);

}  // namespace provision
