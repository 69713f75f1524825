#include "util/root.h"

#include "util/text.h"

namespace provision {
namespace {

fs::path moved(const fs::path& path, const fs::path& from, const fs::path& to) {
  return absolute_path(to / path.lexically_relative(from));
}

}  // namespace

void Root::mount(const fs::path& folder, const fs::path& place) {
  mounts_.insert(mounts_.begin(), {folder, place});
}

fs::path Root::outside(const fs::path& path) const {
  if (!is_image() || path.empty()) return path;
  const fs::path own = inside(path);
  for (const Mount& mount : mounts_) {
    if (is_within(own.native(), mount.place.native())) return moved(own, mount.place, mount.folder);
  }
  return path;
}

fs::path Root::inside(const fs::path& path) const {
  if (!is_image() || path.empty()) return path;
  fs::path whole = absolute_path("/" / path);
  for (const Mount& mount : mounts_) {
    if (is_within(whole.native(), mount.folder.native()))
      return moved(whole, mount.folder, mount.place);
  }
  return whole;
}

std::string Root::told_from_inside(std::string text) const {
  for (const Mount& mount : mounts_)
    text = replace_all(text, mount.folder.native(), mount.place == "/" ? "" : mount.place.native());
  return text;
}

std::string Root::variable(const std::string& name) const {
  return is_image() ? value_in(variables_, name) : provision::variable(name);
}

fs::path Root::find_program(const std::string& name, const std::string& path) const {
  if (has(name, "/")) return provision::find_program(outside(name));
  for (const std::string& folder : words(path, ":")) {
    if (fs::path found = provision::find_program(outside(folder) / name); !found.empty())
      return found;
  }
  return {};
}

}  // namespace provision
