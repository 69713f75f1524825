#include "project/foreign_lock.h"

#include "project/pixi_lock.h"
#include "util/error.h"
#include "util/text_file.h"
#include "util/toml.h"

namespace provision {
namespace {

ForeignPackage uv_package(const Toml& table) {
  const std::string& git = table["source"]["git"].text;
  return {.markers = table["resolution-markers"].strings(),
          .index = table["source"]["registry"].text,
          .repository = before(before(git, "#"), "?"),
          .commit = after(git, "#")};
}

ForeignPackage pylock_package(const Toml& table) {
  return {.markers = table["marker"].strings(),
          .index = table["index"].text,
          .repository = table["vcs"]["url"].text,
          .commit = table["vcs"]["commit-id"].text};
}

}  // namespace

ForeignLock ForeignLock::parse(std::string_view bytes, const std::string& name) {
  if (name.ends_with("pixi.lock")) return {name, parse_pixi_lock(decode_text(bytes, name), name)};
  const Toml root = parse_toml(decode_text(bytes, name), name);
  const bool is_uvs = root["version"].number == 1;
  if (!is_uvs && !root["lock-version"].text.starts_with("1.")) {
    throw Error(Code::usage,
                fmt::format("{} is neither a uv.lock nor a pylock.toml of version 1", name),
                "write it again with its own tool, or move it away to get the newest versions");
  }
  ForeignLock lock{name};
  for (const Toml& table : root[is_uvs ? "package" : "packages"].items) {
    ForeignPackage package = is_uvs ? uv_package(table) : pylock_package(table);
    package.name = normalize_name(table["name"].text);
    package.version = Version::of(table["version"].text);
    if (!is_hex(package.commit, 40)) package.commit.clear();
    if (is_valid_name(package.name)) lock.packages.push_back(std::move(package));
  }
  return lock;
}

std::map<std::string, const ForeignPackage*> ForeignLock::choose(
    const MarkerValues& markers, const Requirements& requirements) const {
  const auto merit = [&](const ForeignPackage& package) {
    const auto holds = [&](const std::string& marker) {
      return evaluate_marker(marker, markers).value_or(true);
    };
    const auto rules_out = [&](const Requirement& requirement) {
      return requirement.name == package.name && !requirement.specifier.allows(package.version);
    };
    return std::tuple(package.markers.empty() || std::ranges::any_of(package.markers, holds),
                      std::ranges::none_of(requirements, rules_out), package.version);
  };
  std::map<std::string, const ForeignPackage*> chosen;
  for (const ForeignPackage& package : packages) {
    const auto [best, is_first] = chosen.try_emplace(package.name, &package);
    if (!is_first && merit(package) > merit(*best->second)) best->second = &package;
  }
  return chosen;
}

}  // namespace provision
