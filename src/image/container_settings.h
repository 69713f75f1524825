#pragma once

#include "install/environment.h"
#include "project/image_spec.h"
#include "util/json.h"

namespace provision {

/// How a container of the image starts: as the base's `settings` say, and with the environment
/// active. `oldest_cuda` is empty unless it needs NVIDIA's driver.
Json container_settings(Json settings, const Environment& environment, const ImageSpec& spec,
                        const std::string& oldest_cuda);

}  // namespace provision
