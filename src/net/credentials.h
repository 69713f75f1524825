#pragma once

#include <map>

#include "spec/url.h"
#include "util/environ.h"
#include "util/error.h"
#include "util/lazy.h"
#include "util/reporter.h"

namespace provision {

/// The address of a service, as a variable gives it. A bad one fails only what needs the service.
class Endpoint {
 public:
  /// `name` is the variable's, for the error.
  Endpoint(std::string_view name, const std::string& address);

  const Url& url() const;
  bool has_origin(const std::string& origin) const { return !problem_ && url_.origin() == origin; }

 private:
  Url url_;
  std::optional<Error> problem_;
};

/// Where the hosting services are, and the secrets for each origin. They are chosen afresh for
/// every hop of a request, so none follows a redirect. Files are read when first needed.
struct Credentials {
  Endpoint hugging_face;
  Lazy<std::string> hugging_face_token;
  /// What `hf` makes of a stored login that has expired. Empty if it has nothing new.
  Lazy<std::string> renewed_hugging_face_token;
  /// The host of browser links, and the API that goes with it.
  std::string github_host;
  Endpoint github_api;
  std::string github_token;
  /// "user:password" by machine name. A `default` entry is ignored, since it would go anywhere.
  Lazy<std::map<std::string, std::string>> netrc;

  static Credentials from_environment(Reporter& reporter);

  bool is_hugging_face(const Url& url) const { return hugging_face.has_origin(url.origin()); }
  bool sends_hugging_face_token(const Url& url) const;
  bool is_github_api(const Url& url) const;
  /// "USER:PASSWORD", or nothing.
  std::string netrc_login(const Url& url) const;
  /// The value of the Authorization header, or nothing.
  std::string authorization(const Url& url) const;
  /// "USER:PASSWORD" for a git repository, or nothing.
  std::string git_login(const Url& url) const;
};

/// "PROVISION_INDEX_MY_TEAM_URL" for the index `my-team` and the part "URL".
std::string index_variable_name(const std::string& index, std::string_view part);

/// Where the GitHub at this address has its API.
std::string github_api_of(const Url& site);

/// Empty if it is absent. Public files need no login, so one that belongs to another user gets only
/// a warning.
std::string read_login_file(const fs::path& path, Reporter& reporter);

std::map<std::string, std::string> parse_netrc(std::string_view text);

}  // namespace provision
