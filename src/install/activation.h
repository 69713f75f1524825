#pragma once

#include "install/changes.h"
#include "install/environment.h"

namespace provision {

/// What an environment's activation was last written for.
struct Activation {
  fs::path prefix;
  Variables variables;
};

/// Adds what makes activating the environment set its variables: a venv's scripts, or conda's
/// hooks. Returns a warning for each script that somebody else wrote, of which a copy is kept.
Strings change_activation(const Environment& environment, const Activation& before,
                          Changes& changes);

/// The files that the function above may write.
Strings activation_files(const Environment& environment);

}  // namespace provision
