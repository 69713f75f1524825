#include "oci/descriptor.h"

#include <fmt/format.h>

#include "spec/image_name.h"
#include "util/error.h"
#include "util/hash.h"

namespace provision {

Descriptor Descriptor::of(const std::string& type, std::string_view bytes) {
  return {type, "sha256:" + sha256_of(bytes), bytes.size()};
}

Descriptor Descriptor::parse(const Json& entry) {
  Descriptor descriptor{text_of(entry, "mediaType"), text_of(entry, "digest"),
                        number_of(entry, "size")};
  if (is_digest(descriptor.digest)) return descriptor;
  throw Error(
      Code::integrity,
      fmt::format("it names a part by `{}`, which is no SHA256", descriptor.digest.substr(0, 80)),
      "take another base");
}

std::string architecture_of(const std::string& platform) {
  return platform == "aarch64" ? "arm64" : "amd64";
}

}  // namespace provision
