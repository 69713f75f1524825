#pragma once

// A repository's releases, at one request for each page: anonymous users get 60 an hour.

#include "hosting/github.h"

namespace provision {

/// A thousand releases on the smallest pages.
inline constexpr int most_release_pages = 250;

/// Where `api` lists the place's release, or else the newest of the repository's.
Url releases_url(const Url& api, const ReleasePlace& place);

/// The repository, or the release, is not there.
struct NoSuchRepository : Error {
  explicit NoSuchRepository(const Error& error) : Error(error) {}
};

/// The wheels of one page of releases, the newest release first. Nothing if the request has
/// conditions, and the page has not changed.
std::optional<ListingPage> read_releases(Http& http, Request request);

}  // namespace provision
