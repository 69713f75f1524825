#include "binary/ld_cache.h"

#include "binary/elf.h"
#include "spec/version.h"
#include "util/encoding.h"
#include "util/mapped_file.h"

namespace provision {

std::map<std::string, Strings> parse_ld_cache(std::string_view bytes) {
  constexpr size_t header_size = 48;
  constexpr size_t entry_size = 24;
  std::map<std::string, Strings> cache;
  // Before glibc 2.32 a table in an older format comes first.
  const size_t start = bytes.find("glibc-ld.so.cache1.1");
  if (start == std::string_view::npos || bytes.size() - start < header_size) return cache;
  bytes.remove_prefix(start);
  const auto text_at = [&](size_t field) {
    const size_t offset = std::min<size_t>(load<uint32_t>(bytes, field), bytes.size());
    return before(bytes.substr(offset, 4096), std::string_view("\0", 1));
  };
  const size_t count =
      std::min<size_t>(load<uint32_t>(bytes, 20), (bytes.size() - header_size) / entry_size);
  for (size_t i = 0; i < count; ++i)
    cache[text_at(header_size + i * entry_size + 4)].push_back(
        text_at(header_size + i * entry_size + 8));
  return cache;
}

bool is_loadable(const fs::path& path) {
  return is_allowed(path, Use::read) && is_file(path);
}

std::string glibc_in(const Root& root, const std::string& machine) {
  for (const std::string& name :
       SearchPaths::in(root, machine, "").system_candidates("libc.so.6")) {
    const fs::path path = root.outside(name);
    if (!is_loadable(path)) continue;
    std::optional<Elf> elf;
    with_mapped_file(path,
                     [&](std::string_view bytes) { elf = Elf::parse(bytes, Elf::Depth::linking); });
    if (!elf || elf->machine != machine) continue;
    std::string newest;
    for (const std::string& version : elf->version_definitions)
      newest = newer_of(newest, after(version, "GLIBC_"));
    return newest;
  }
  return "";
}

SearchPaths SearchPaths::in(const Root& root, const std::string& machine,
                            const std::string& library_path) {
  const std::string triplet = machine + "-linux-gnu";
  return {words(library_path, ":;"),
          parse_ld_cache(read_if_allowed(root.outside("/etc/ld.so.cache")).value_or("")),
          {"/lib/" + triplet, "/usr/lib/" + triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib"}};
}

Strings SearchPaths::system_candidates(const std::string& name) const {
  const auto cached = cache.find(name);
  Strings paths = cached == cache.end() ? Strings{} : cached->second;
  for (const std::string& folder : defaults) paths.push_back(fmt::format("{}/{}", folder, name));
  return paths;
}

bool SearchPaths::has_library(const std::string& name) const {
  return std::ranges::any_of(
             library_path,
             [&](const std::string& folder) { return is_loadable(fs::path(folder) / name); }) ||
         std::ranges::any_of(system_candidates(name), is_loadable);
}

}  // namespace provision
