#pragma once

#include <string>

#include "util/json.h"

namespace provision {

// The OCI image specification's names for its documents.

inline constexpr const char* index_type = "application/vnd.oci.image.index.v1+json";
inline constexpr const char* manifest_type = "application/vnd.oci.image.manifest.v1+json";
inline constexpr const char* config_type = "application/vnd.oci.image.config.v1+json";
inline constexpr const char* gzip_layer_type = "application/vnd.oci.image.layer.v1.tar+gzip";
/// The annotation that is an image's tag in a folder.
inline constexpr const char* tag_annotation = "org.opencontainers.image.ref.name";

/// Names a blob.
struct Descriptor {
  std::string type;
  std::string digest;
  uint64_t size = 0;

  static Descriptor of(const std::string& type, std::string_view bytes);
  /// Throws an integrity error unless it has a SHA256.
  static Descriptor parse(const Json& entry);

  std::string sha256() const { return after(digest, ":"); }
  /// Its place in a folder or an archive.
  std::string path() const { return "blobs/sha256/" + sha256(); }
  Json json() const { return {{"mediaType", type}, {"digest", digest}, {"size", size}}; }
};

/// "amd64" for "x86_64".
std::string architecture_of(const std::string& platform);

}  // namespace provision
