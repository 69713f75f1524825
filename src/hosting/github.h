#pragma once

#include "hosting/listing_page.h"

namespace provision {

/// A repository on the configured GitHub host, or a release or asset of one.
struct ReleasePlace {
  /// "OWNER/NAME".
  std::string repository;
  std::string tag;
  std::string asset;
  bool latest = false;

  /// Reads browser links and `github://OWNER/NAME`. A link through another host is not one.
  static std::optional<ReleasePlace> parse(const Url& url, const Credentials& credentials);
};

/// The releases API of one repository.
class GitHub {
 public:
  GitHub(Http& http, ReleasePlace place) : http_(http), place_(std::move(place)) {}

  /// The request for the place's asset; nothing if there is none of that name.
  std::optional<Request> asset_request() const;

  /// The place's release; null if it does not exist.
  Json find_release() const;
  std::vector<Json> assets_of(const Json& release) const;
  Request request_for(const Json& asset) const;
  /// Calls the API below the repository.
  Response send(const std::string& method, const std::string& path, const Json& body) const;
  /// The same, but throws unless it succeeds, and returns the answer.
  Json call(const std::string& method, const std::string& path, const Json& body = nullptr) const;

 private:
  Url api_url(std::string_view path) const;

  Http& http_;
  ReleasePlace place_;
};

/// The name that GitHub gives an uploaded file.
std::string github_asset_name(std::string_view file_name);

}  // namespace provision
