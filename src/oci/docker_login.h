#pragma once

#include <optional>
#include <string>

#include "util/reporter.h"

namespace provision {

struct DockerLogin {
  std::string user;
  std::string secret;

  /// The secret is no password, but is exchanged for tokens.
  bool is_refresh_token() const { return user == "<token>"; }
};

/// The login that Docker or podman has for a registry, in a file or with a credential helper.
/// Throws a usage error for a file that is not JSON.
std::optional<DockerLogin> docker_login_for(const std::string& registry, Reporter& reporter);

}  // namespace provision
