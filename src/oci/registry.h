#pragma once

#include <map>
#include <mutex>

#include "net/http.h"
#include "oci/docker_login.h"
#include "spec/image_name.h"

namespace provision {

/// One repository of a container registry, with the logins of the OCI distribution protocol. A
/// password goes only to the registry or to the token service that it names, and a token only to
/// the registry. Thread-safe.
class Registry {
 public:
  enum class Access { pull, push };

  /// `insecure` are the hosts that may be spoken to in plain HTTP, beside loopback.
  Registry(Http& http, ImageName name, Access access, Strings insecure);

  const ImageName& name() const { return name_; }
  Http& http() const { return http_; }
  /// Such as "blobs/DIGEST", in the repository.
  Url url_of(const std::string& path);

  enum class Tries { one, several };
  /// Logs in where the registry asks for that. `source` is another repository that is to be read.
  Response send(Request request, Tries tries = Tries::several, const std::string& source = "");
  /// The same, but it throws unless the answer is a success.
  Response require(const Request& request);
  /// What the latest request was let in with.
  Pass pass();

  /// With no secret in it, even where the server quotes one.
  Error failure(Response response, const Url& asked);

 private:
  /// What a 401 says of how to log in.
  struct Challenge {
    std::string scheme;
    std::map<std::string, std::string> fields;

    static Challenge parse(const std::string& header);
  };

  bool may_be_plain(const Url& url) const;
  Url find_origin();
  std::optional<DockerLogin> find_login();
  Response ask_for_token(const std::optional<DockerLogin>& login, const std::string& source);
  std::string authorization_for(const std::string& source);
  Error failure_with_lock(Response response, const Url& asked);

  Http& http_;
  ImageName name_;
  Access access_;
  Strings insecure_;
  Lazy<Url> origin_;
  Lazy<std::optional<DockerLogin>> login_;

  std::mutex mutex_;
  std::optional<Challenge> challenge_;
  /// By `source`.
  std::map<std::string, std::string> authorizations_;
  Strings secrets_;
};

}  // namespace provision
