#pragma once

#include "hosting/hugging_face.h"
#include "hosting/upload_place.h"

namespace provision {

/// Uploads through the `hf` client, from files that it writes in `scratch`. Throws at once if the
/// client or a token is missing.
std::unique_ptr<UploadPlace> hugging_face_target(HubPlace place, Visibility if_new, Http& http,
                                                 const fs::path& scratch);

}  // namespace provision
