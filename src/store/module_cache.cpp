#include "store/module_cache.h"

#include "wheel/inflate.h"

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
    const std::string path = fmt::format("{}/{}", folder_.native(), name);
    const bool has_its_time = stamp && stamp->mtime_ns == module->stamp.mtime_ns;
    const auto bytes = has_its_time ? read_if_allowed(path) : std::nullopt;
    if (bytes && update_crc32(0, *bytes) == to_number(after(name, "-"))) {
      found.sound.push_back({&*module, path, *stamp, update_crc64(0, *bytes)});
      found.sound.back().stamp.executable = false;
    } else {
      found.spoiled.push_back(&*module);
    }
  }
  // Compiling again may have given other bytes, and so another name.
  std::erase_if(found.spoiled, [&](const Module* module) {
    return std::ranges::count(found.sound, module, &Compiled::module) > 0;
  });
  return found;
}

bool ModuleCache::prepare() const {
  for (const fs::path& folder : {folder_.parent_path(), folder_}) {
    if (is_allowed(folder, Use::write)) continue;
    if (!is_allowed(folder.parent_path(), Use::write)) return false;
    make_folders(folder);
    File::open_read(folder).set_mode(File::open_read(tree_).status().st_mode);
  }
  return is_allowed(folder_, Use::write);
}

}  // namespace provision
