#pragma once

// What a link means at each kind of host. A new kind gets a file beside github.h, and a branch in
// each of these functions that it has something to add to.

#include "hosting/listing_page.h"
#include "hosting/upload_place.h"

namespace provision {

/// The request that downloads the file behind a link as people paste it: a `blob/` page becomes
/// the file, Hugging Face is reached through HF_ENDPOINT, and a release asset through GitHub's
/// API when there is a token.
Request download_request(Http& http, const Url& link);

/// The link with `blob/` pages turned into files, and tracking queries removed. No network.
Url direct_link(const Url& link, const Credentials& credentials);

/// Whether a link is to a repository, folder or release, and not to one file.
bool is_listing(const std::string& address, const Credentials& credentials);

/// The files of such a listing, the newest release first, or of a page of links. No more pages of
/// releases are read once `is_enough` says so of the files so far.
IndexFiles list_hosted_files(Http& http, const Url& url,
                             const std::function<bool(const IndexFiles&)>& is_enough);

/// The address to pin for a link to one file: `direct_link`, with a branch turned into its commit.
Url lasting_link(Http& http, const Url& link);

/// For `hf://…`, `github://…` or a folder. Throws at once if a token or a tool is missing.
std::unique_ptr<UploadPlace> upload_target(const Url& url, Visibility if_new, Http& http,
                                           const fs::path& scratch);

}  // namespace provision
