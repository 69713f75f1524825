#pragma once

#include "builder/package_builder.h"

namespace provision {

struct Built {
  Pin pin;
  fs::path log;
};

/// Makes the wheel that a [build.NAME] table describes, checks its binaries, and puts it under
/// wheelhouse/ with its log and its record. The manifest is the caller's to change.
Built build_wheel(PackageBuilder& sources, const BuildSpec& spec, const Row& row);

}  // namespace provision
