#pragma once

// Which manifest a command is about.

#include "cli/command.h"
#include "project/project.h"

namespace provision {

/// The one that was named. Otherwise the wheels.toml of the current folder, or of the nearest one
/// above it inside the repository, which is then reported. If there is none, the one to start here.
Location manifest_from(const Arguments& arguments, Reporter& reporter);

/// The same, unless one of `items` is a .toml file, which is then taken out of them.
Location manifest_among(Strings& items, const Arguments& arguments, Reporter& reporter);

}  // namespace provision
