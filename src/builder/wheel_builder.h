#pragma once

#include "builder/package_builder.h"

namespace provision {

struct Built {
  Pin pin;
  fs::path log;
};

/// Makes the wheel that a [build.NAME] table describes, checks its binaries, and puts it under
/// wheelhouse/ with its log and its record. Some packages take several wheels for several GPUs.
/// `on_built` gets each as it is ready, since the manifest is the caller's to change.
void build_wheels(PackageBuilder& sources, const BuildSpec& spec, const Row& row,
                  const std::function<void(const Built&)>& on_built);

}  // namespace provision
