#pragma once

#include "hosting/index_page.h"
#include "util/json.h"

namespace provision {

/// The wheels in a JSON document of any shape: each object with a wheel's `url` or
/// `browser_download_url`, and each link to one in a list. Drafts are left out.
IndexFiles wheels_named_in(const Json& document, const Url& page);

}  // namespace provision
