#pragma once

#include <map>

#include "spec/url.h"
#include "util/environ.h"

namespace provision {

/// Where the hosting services are, and the secrets for each origin. They are chosen afresh for
/// every hop of a request, so none follows a redirect.
struct Credentials {
  Url hugging_face;
  std::string hugging_face_token;
  /// The host of browser links, and the API that goes with it.
  std::string github_host;
  Url github_api;
  std::string github_token;
  /// "user:password" by machine name. A `default` entry is ignored, since it would go anywhere.
  std::map<std::string, std::string> netrc;

  static Credentials from_environment();

  bool is_hugging_face(const Url& url) const { return url.origin() == hugging_face.origin(); }
  bool is_github_api(const Url& url) const;
  /// The value of the Authorization header, or nothing.
  std::string authorization(const Url& url) const;
  /// "USER:PASSWORD" for a git repository, or nothing.
  std::string git_login(const Url& url) const;
};

std::map<std::string, std::string> parse_netrc(std::string_view text);

}  // namespace provision
