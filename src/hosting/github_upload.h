#pragma once

#include "hosting/upload_place.h"
#include "net/http.h"

namespace provision {

/// Uploads to the releases of "OWNER/NAME". Throws at once if there is no token.
std::unique_ptr<UploadPlace> github_target(const std::string& repository, Http& http);

}  // namespace provision
