#include "store/module_cache.h"

namespace provision {

ModuleCache::ModuleCache(const CachedWheel& wheel, const std::string& python)
    : tree_(wheel.tree), folder_(folder_of(wheel.tree.parent_path(), python)) {
  const FileEntries& files = wheel.contents.files;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string& path = files[i].path;
    if (path.ends_with(".py") && Placement::of(path).in_site_packages() &&
        !path.starts_with(wheel.contents.dist_info))
      modules_.push_back({i, path, files[i].stamp});
  }
}

fs::path ModuleCache::folder_of(const fs::path& entry, const std::string& python) {
  return entry / "bytecode" / python;
}

ModuleCache::Contents ModuleCache::contents() const {
  Contents found;
  if (modules_.empty() || !is_allowed(folder_, Use::read)) return found;
  const Strings names = list_folder(folder_);
  const File folder = File::open_read(folder_);
  for (const std::string& name : names) {
    const auto number = to_number(before(name, "-"));
    const auto module = std::ranges::lower_bound(modules_, number.value_or(0), {}, &Module::number);
    if (!number || module == modules_.end() || module->number != number) continue;
    const auto stamp = stamp_of(name, folder);
    if (stamp && stamp->size == to_number(after(name, "-")) &&
        stamp->mtime_ns == module->stamp.mtime_ns) {
      found.sound.push_back({&*module, fmt::format("{}/{}", folder_.native(), name), *stamp});
    } else {
      found.spoiled.push_back(&*module);
    }
  }
  return found;
}

bool ModuleCache::is_writable() const {
  return is_allowed(nearest_existing(folder_), Use::write);
}

bool ModuleCache::prepare() const {
  if (!is_writable()) return false;
  make_folders(folder_);
  return true;
}

void ModuleCache::clear() const {
  remove_tree(folder_);
}

}  // namespace provision
