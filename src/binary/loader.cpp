#include "binary/loader.h"

#include <deque>

#include "spec/libraries.h"
#include "util/error.h"
#include "util/mapped_file.h"

namespace provision {
namespace {

Strings expand(const Strings& entries, const std::string& object_path) {
  const std::string origin = fs::path(object_path).parent_path();
  Strings folders;
  for (const std::string& entry : entries)
    folders.push_back(replace_all(replace_all(entry, "${ORIGIN}", origin), "$ORIGIN", origin));
  return folders;
}

}  // namespace

void Loader::add_file(const Object& object) {
  files_.emplace(object.path, object);
  by_name_.emplace(after_last(object.path, '/'), object);
  if (!object.elf->soname.empty()) by_name_.emplace(object.elf->soname, object);
}

const Loader::Object* Loader::find_anywhere(const std::string& name,
                                            const std::string& package) const {
  const auto [first, end] = by_name_.equal_range(name);
  for (auto at = first; at != end; ++at) {
    if (at->second.package == package) return &at->second;
  }
  return first == end ? nullptr : &first->second;
}

Loader::Object Loader::open(const std::string& given) {
  const std::string raw_path = options_.root.outside(given);
  const std::string path = absolute_path(raw_path);
  const std::string name = after_last(path, '/');
  if (const auto found = files_.find(path); found != files_.end()) return found->second;
  if (options_.leaving.contains(path) || (options_.ignore_host_toolkits && is_cuda_library(name)))
    return {};
  const auto [entry, fresh] = host_files_.try_emplace(path);
  std::optional<Elf>& elf = entry->second;
  if (fresh && is_loadable(raw_path)) {
    with_mapped_file(raw_path, [&](std::string_view bytes) {
      try {
        elf = Elf::parse(bytes, Elf::Depth::symbols);
      } catch (const Error&) {
        elf.reset();  // It is malformed, so the loader cannot use it either.
      }
    });
  }
  return elf && elf->machine == options_.machine ? Object{path, &*elf} : Object{};
}

Loader::Link Loader::search(const Object& from, const std::string& name,
                            const Strings& inherited_rpath) {
  Link link{from, name};
  if (has(name, "/")) {
    link.to = open(expand({name}, from.path)[0]);
    return link;
  }
  const auto look_in = [&](const std::string& folder) {
    link.to = open(fmt::format("{}/{}", folder, name));
    return link.to.elf != nullptr;
  };
  if (from.elf->runpath.empty() && std::ranges::any_of(inherited_rpath, look_in)) return link;
  for (const std::string& folder : options_.paths.library_path) {
    if (look_in(folder)) return {from, name, link.to, folder};
  }
  if (std::ranges::any_of(expand(from.elf->runpath, from.path), look_in)) return link;
  for (const std::string& path : options_.paths.system_candidates(name)) {
    link.to = open(path);
    if (link.to.elf != nullptr) break;
  }
  return link;
}

Loader::Process Loader::start(const fs::path& python) {
  Process process;
  const Object program = python.empty() ? Object{} : open(real_path(python));
  // Preloads come first, so that they answer to their names in place of any other file.
  Elf first{.needed = options_.preloads};
  if (program.elf == nullptr)
    append(first.needed, {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"});
  load({"", &first}, process);
  if (program.elf == nullptr) return process;
  process.emplace(program.path, program);
  load(program, process);
  if (program.elf->runpath.empty()) program_rpath_ = expand(program.elf->rpath, program.path);
  return process;
}

std::vector<Loader::Link> Loader::load(const Object& root, Process& process) {
  std::vector<Link> links;
  // DT_RPATH, unlike DT_RUNPATH, also applies to everything loaded on an object's behalf.
  std::deque<std::pair<Object, Strings>> queue{{root, program_rpath_}};
  if (!root.elf->soname.empty()) process.emplace(root.elf->soname, root);
  for (; !queue.empty(); queue.pop_front()) {
    const Object from = queue.front().first;
    Strings rpath = from.elf->runpath.empty() ? expand(from.elf->rpath, from.path) : Strings{};
    append(rpath, queue.front().second);
    for (const std::string& name : from.elf->needed) {
      const auto loaded = process.find(name);
      const bool fresh = loaded == process.end();
      Link& link =
          links.emplace_back(fresh ? search(from, name, rpath) : Link{from, name, loaded->second});
      if (!fresh || link.to.elf == nullptr) continue;
      link.loaded_it = true;
      process.emplace(name, link.to);
      if (!link.to.elf->soname.empty()) process.emplace(link.to.elf->soname, link.to);
      queue.emplace_back(link.to, rpath);
    }
  }
  return links;
}

}  // namespace provision
