#pragma once

#include <memory>

#include "hosting/upload_place.h"
#include "util/reporter.h"

namespace provision {

/// Throws at once if the folder cannot be written.
std::unique_ptr<UploadPlace> folder_place(const fs::path& folder, Reporter& reporter);

}  // namespace provision
