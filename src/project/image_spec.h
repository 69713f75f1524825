#pragma once

#include <map>
#include <optional>

#include "project/fields.h"
#include "spec/image_name.h"

namespace provision {

/// `[image]`. No row depends on it.
struct ImageSpec {
  ImageName base = ImageName::of("ubuntu:24.04");
  /// Where the environment lies.
  std::string path = "/opt/venv";
  /// From paths beside the manifest to paths in the image, in the manifest's order.
  std::vector<std::pair<std::string, std::string>> copies;
  // The base's own hold where these are absent or empty.
  std::string workdir;
  std::string user;
  std::optional<Strings> entrypoint;
  std::optional<Strings> cmd;
};

/// Nothing if the table is absent.
std::optional<ImageSpec> parse_image(const Toml& table, Fields& fields);

/// Throws a usage error unless it names an image that another can be made from.
ImageName base_named(const std::string& text);

}  // namespace provision
