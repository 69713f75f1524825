#pragma once

#include "util/files.h"

namespace provision {

/// Unpacks a source archive with `python`, and returns the project's folder inside `folder`.
/// `name` is what messages call the archive.
fs::path unpack_sdist(const fs::path& archive, const std::string& name, const fs::path& python,
                      const fs::path& folder);

}  // namespace provision
