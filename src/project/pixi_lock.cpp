#include "project/pixi_lock.h"

#include "project/yaml.h"
#include "spec/tags.h"
#include "spec/url.h"
#include "util/error.h"

namespace provision {
namespace {

std::string scalar_in(const YAML::Node& map, const char* key) {
  return map[key].as<std::string>("");
}

/// Its file is called NAME-VERSION-BUILD.
ForeignPackage conda_package(const std::string& address) {
  Strings parts = split(percent_decode(after_last(address, '/')), '-');
  if (parts.size() < 3) return {};
  const Version version = Version::of(parts[parts.size() - 2]);
  parts.resize(parts.size() - 2);
  const std::string name = normalize_name(join(parts, "-"));
  return {name == "pytorch" ? "torch" : name, version};
}

/// By their addresses.
std::map<std::string, ForeignPackage> pypi_packages(const YAML::Node& root) {
  std::map<std::string, ForeignPackage> packages;
  for (const YAML::Node& entry : root["packages"]) {
    const std::string address =
        scalar_in(entry, scalar_in(entry, "kind") == "pypi" ? "url" : "pypi");
    ForeignPackage package{normalize_name(scalar_in(entry, "name")),
                           Version::of(scalar_in(entry, "version"))};
    if (address.starts_with("git+") && is_hex(after(address, "#"), 40)) {
      package.repository = before(before(after(address, "git+"), "#"), "?");
      package.commit = after(address, "#");
    }
    if (!address.empty()) packages[address] = package;
  }
  return packages;
}

std::vector<ForeignPackage> linux_packages(const YAML::Node& root) {
  std::map<std::string, ForeignPackage> from_pypi = pypi_packages(root);
  std::vector<ForeignPackage> packages;
  for (const auto& environment : root["environments"]) {
    for (const auto& platform : environment.second["packages"]) {
      const std::string machine = normalize_platform(platform.first.Scalar());
      if (machine.empty()) continue;
      for (const YAML::Node& entry : platform.second) {
        ForeignPackage package = entry["conda"] ? conda_package(scalar_in(entry, "conda"))
                                                : from_pypi[scalar_in(entry, "pypi")];
        package.markers = {fmt::format("platform_machine == \"{}\"", machine)};
        if (is_valid_name(package.name)) packages.push_back(std::move(package));
      }
    }
  }
  return packages;
}

}  // namespace

std::vector<ForeignPackage> parse_pixi_lock(const std::string& text, const std::string& name) {
  try {
    constexpr uint64_t most_values = 1'000'000;
    const std::vector<YAML::Node> documents = parse_yaml(text, name, most_values);
    return linux_packages(documents.empty() ? YAML::Node() : documents[0]);
  } catch (const YAML::Exception& error) {
    throw Error(Code::usage, fmt::format("{} is not a pixi.lock: {}", name, error.what()),
                "write it again with pixi, or move it away to get the newest versions");
  }
}

}  // namespace provision
