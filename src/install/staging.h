#pragma once

#include "install/steps.h"
#include "util/volume.h"

namespace provision {

/// Makes a transaction's new files in `folder`, from where renames put them in place.
/// `new_rights` are those that a file created there gets.
void stage(const Steps& plan, const fs::path& folder, const Rights& new_rights, LinkMode link_mode,
           unsigned threads, Reporter& reporter);

}  // namespace provision
