#pragma once

#include <string>

namespace provision {

/// Where a container image is: "ghcr.io/team/app:1", "oci:FOLDER:TAG" or "FILE.tar".
struct ImageName {
  enum class Kind { registry, folder, archive };

  static constexpr const char* docker_hub = "docker.io";

  Kind kind = Kind::registry;
  /// With its port. Empty if the name leaves it out, which means Docker Hub.
  std::string host;
  /// A registry's name for it, or the path of the folder or the file.
  std::string path;
  /// Each is empty if it is not stated.
  std::string tag;
  std::string digest;

  /// Throws a usage error.
  static ImageName of(const std::string& text);

  std::string registry() const { return host.empty() ? docker_hub : host; }
  /// Docker Hub keeps its own images under "library/".
  std::string repository() const;
  std::string tag_or_latest() const { return tag.empty() ? "latest" : tag; }
  std::string str() const;
};

/// Whether it is "sha256:" and 64 hex digits.
bool is_digest(std::string_view text);

}  // namespace provision
