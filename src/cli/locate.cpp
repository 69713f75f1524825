#include "cli/locate.h"

#include <unistd.h>

namespace provision {
namespace {

/// Anybody can leave a file in a folder such as /tmp.
bool is_a_strangers(const fs::path& manifest) {
  const auto folder = status_of(manifest.parent_path(), Links::follow);
  const auto file = status_of(manifest, Links::keep);
  return folder && file && (folder->st_mode & S_ISVTX) != 0 && file->st_uid != geteuid();
}

/// A repository's root, or a folder with an environment of its own.
bool ends_search(const fs::path& folder) {
  return is_allowed(folder / ".git", Use::see) || is_allowed(folder / ".venv", Use::see);
}

/// Relative to the current folder; empty if there is none.
fs::path manifest_above() {
  fs::path way_up;
  for (fs::path folder = current_folder(); !ends_search(folder) && folder != folder.root_path();) {
    folder = folder.parent_path();
    way_up /= "..";
    if (!is_allowed(folder, Use::run)) break;
    const fs::path manifest = folder / "wheels.toml";
    if (path_exists(manifest) && !is_a_strangers(manifest)) return way_up / "wheels.toml";
  }
  return {};
}

}  // namespace

Location manifest_from(const Arguments& arguments, Reporter& reporter) {
  if (arguments.flag("manifest") || !is_allowed(current_folder(), Use::run) ||
      path_exists("wheels.toml"))
    return Location::of(arguments.text("manifest"));
  const fs::path above = manifest_above();
  if (!above.empty()) reporter.info(fmt::format("Using {}", above.string()));
  return Location::of(above.string());
}

Location manifest_among(Strings& items, const Arguments& arguments, Reporter& reporter) {
  const auto found =
      std::ranges::find_if(items, [](const std::string& item) { return item.ends_with(".toml"); });
  if (found == items.end()) return manifest_from(arguments, reporter);
  Location location = Location::of(*found);
  items.erase(found);
  return location;
}

}  // namespace provision
