#include "binary/binaries.h"

#include "binary/module_name.h"
#include "binary/symbols.h"
#include "spec/libraries.h"
#include "spec/version.h"
#include "util/error.h"
#include "util/mapped_file.h"

namespace provision {
namespace {

bool named_like_library(std::string_view path) {
  return path.ends_with(".so") || has(after_last(path, '/'), ".so.");
}

}  // namespace

bool Library::is_module() const {
  return elf.python_module || has_module_suffix(file_name());
}

std::string Library::variant_group() const {
  return without_build_words(path, is_module());
}

bool Library::is_named_for(const GpuHost& host) const {
  const int gpu = gpu_in_path(path);
  return gpu != 0 && includes(host.archs(), Arch{gpu});
}

std::string Library::variant_group(const GpuHost& host) const {
  return is_named_for(host) ? fmt::format("{} {}", variant_group(), gpu_in_path(path))
                            : variant_group();
}

Binaries Binaries::read(const fs::path& root, const FileEntries& files) {
  Binaries binaries;
  for (const FileEntry& file : files) {
    const bool library = named_like_library(file.path);
    if (!library && (!file.stamp.executable || has(after_last(file.path, '/'), "."))) continue;
    if (!is_file(root / file.path)) continue;
    with_mapped_file(root / file.path, [&](std::string_view bytes) {
      try {
        if (auto elf = Elf::parse(bytes)) {
          binaries.libraries.push_back({file.path, std::move(*elf)});
        } else if (library && has(file.path, ".cpython-") && file.path.ends_with(".so")) {
          binaries.libraries.push_back(
              {file.path, {}, "it is named like an extension module, but is no ELF library"});
        }
      } catch (const Error& error) {
        binaries.libraries.push_back({file.path, {}, error.what()});
      }
    });
  }
  return binaries;
}

bool Binaries::links_torch() const {
  return std::ranges::any_of(libraries,
                             [](const Library& library) { return library.elf.links_torch(); });
}

bool Binaries::compiles_kernels() const {
  const auto is_torch = [](const Library& library) {
    return is_torch_library(library.file_name());
  };
  const auto names_compiler = [](const Library& library) { return library.elf.names_gpu_compiler; };
  // torch compiles only a few of its operators.
  return std::ranges::none_of(libraries, is_torch) &&
         (std::ranges::any_of(outside_needs(), is_runtime_compiler) ||
          std::ranges::any_of(libraries, names_compiler));
}

bool Binaries::has_unread_gpu_code() const {
  return std::ranges::any_of(
      libraries, [](const Library& library) { return library.elf.fatbin.partly_unread; });
}

std::string Binaries::glibc_floor() const {
  // With modules the other libraries may be plug-ins. With none, any one may be the one in use.
  const bool has_modules = std::ranges::any_of(libraries, &Library::is_module);
  std::map<std::string, std::string> groups;
  for (const Library& library : libraries) {
    if (has_modules && !library.is_module()) continue;
    const std::string need = library.elf.newest_need("GLIBC_");
    std::string& least =
        groups.try_emplace(has_modules ? library.variant_group() : "", need).first->second;
    if (Version::of(need) < Version::of(least)) least = need;
  }
  std::string floor;
  for (const auto& [group, need] : groups) floor = newer_of(floor, need);
  return floor;
}

std::string Binaries::newest_need(std::string_view prefix) const {
  std::string newest;
  for (const Library& library : libraries)
    newest = newer_of(newest, library.elf.newest_need(prefix));
  return newest;
}

Strings Binaries::outside_needs() const {
  Strings needs;
  for (const Library& library : libraries) append(needs, library.elf.needed);
  sort_unique(needs);
  for (const Library& library : libraries) std::erase(needs, library.file_name());
  return needs;
}

GpuCode Binaries::all_targets() const {
  GpuCode code;
  for (const Library& library : libraries) code.merge(library.elf.fatbin.all_targets());
  return code;
}

GpuCode Binaries::decisive_targets() const {
  GpuCode code;
  // With kernels only in add-ons, as in torchao, the package itself is Python and runs anywhere.
  const auto at_most_an_add_on = [](const Library& library) {
    return library.elf.fatbin.containers.empty() || is_add_on_module(library.file_name());
  };
  if (compiles_kernels() || has_unread_gpu_code() ||
      std::ranges::all_of(libraries, at_most_an_add_on))
    return code;
  for (const Library& library : libraries) {
    // torch's other libraries hold PTX for a few operators, which does not make torch run.
    const bool has_own = !library.elf.fatbin.containers.empty() || !library.elf.kpack_names.empty();
    if (holds_torch_kernels(library.path) && has_own) return library.elf.fatbin.all_targets();
    code.merge(library.elf.fatbin.all_targets());
  }
  return code;
}

std::string Binaries::ptx_cuda() const {
  std::string newest;
  for (const Library& library : libraries) newest = newer_of(newest, library.elf.fatbin.ptx_cuda);
  return newest;
}

std::optional<bool> Binaries::cxx11abi() const {
  std::optional<bool> abi;
  for (const Library& library : libraries) {
    if (is_torch_library(library.file_name()) && library.elf.exports_cxx11abi)
      return library.elf.exports_cxx11abi;
    if (std::ranges::any_of(library.elf.torch_imports, mentions_cxx11_string)) return true;
    if (std::ranges::any_of(library.elf.torch_imports, mentions_old_string)) abi = false;
  }
  return abi;
}

std::string Binaries::cuda_major() const {
  Strings majors;
  for (const Library& library : libraries) {
    for (const std::string& name : library.elf.needed) {
      if (const std::string major = cuda_major_of(name); !major.empty()) add_unique(majors, major);
    }
  }
  return majors.size() == 1 && all_digits(majors[0]) ? majors[0] : "";
}

std::string Binaries::machine() const {
  Strings machines;
  for (const Library& library : libraries) {
    if (library.problem.empty()) add_unique(machines, library.elf.machine);
  }
  return machines.size() == 1 ? machines[0] : "";
}

}  // namespace provision
