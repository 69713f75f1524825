#pragma once

// What Hugging Face and GitHub have in common.

#include "net/http.h"
#include "util/json.h"

namespace provision {

/// A file in a repository or release.
struct HostedFile {
  /// The address to pin.
  Url url;
  /// Empty if the service does not state it.
  std::string sha256;
  uint64_t size = 0;
};

/// The items of a JSON array that is served in pages.
std::vector<Json> all_pages(Http& http, const Url& first);

/// The request that downloads the file behind a link as people paste it: a `blob/` page becomes
/// the file, Hugging Face is reached through HF_ENDPOINT, and a release asset through GitHub's
/// API when there is a token.
Request download_request(Http& http, const Url& link);

/// The link with `blob/` pages turned into files, and tracking queries removed. No network.
Url direct_link(const Url& link, const Credentials& credentials);

}  // namespace provision
