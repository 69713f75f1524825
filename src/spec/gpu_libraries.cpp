#include "spec/gpu_libraries.h"

#include <fmt/format.h>

#include "embedded/gpu_libraries.toml.h"
#include "spec/cuda.h"
#include "spec/packages.h"
#include "spec/rocm.h"
#include "util/cursor.h"
#include "util/toml.h"

namespace provision {
namespace {

bool matches_any(const Strings& globs, const std::string& name) {
  return std::ranges::any_of(globs,
                             [&](const std::string& glob) { return glob_matches(glob, name); });
}

Requirement requirement_in_table(const std::string& text) {
  return Requirement::parse(text).value();
}

GpuLibrary parse_gpu_library(const Toml& table) {
  GpuLibrary library{.name = table.name,
                     .beside_torch = each_of(table["beside-torch"].strings(), requirement_in_table),
                     .source = table["source"].text,
                     .platforms = table["platforms"].strings(),
                     .stated_extras = table["stated-extras"].strings(),
                     .stated_packages = table["stated-packages"].strings(),
                     .gpu_packages = table["gpu-packages"].strings(),
                     .cpu_packages = table["cpu-packages"].strings(),
                     .gpu_code = table["gpu-code"].text,
                     .devices = table["devices"].text};
  for (const Toml& field : table.items) {
    const auto backend = Backend::parse(replace_all(field.name, "cuda", ""));
    if (backend) library.flavours[*backend] = each_of(field.strings(), requirement_in_table);
  }
  for (const Toml& range : table["opens"].items)
    library.opens.emplace_back(requirement_in_table(range.name), range.strings());
  return library;
}

bool admits_major(const Specifier& specifier, uint64_t major) {
  if (const auto exact = specifier.exact()) return exact->part(0) == major;
  constexpr int most_minors = 10;
  for (int minor = 0; minor < most_minors; ++minor) {
    if (specifier.allows(Version::of(fmt::format("{}.{}.999", major, minor)))) return true;
  }
  return false;
}

}  // namespace

const std::vector<GpuLibrary>& GpuLibrary::all() {
  static const std::vector<GpuLibrary> libraries = each_of(
      parse_toml(embedded::gpu_libraries_toml, "gpu_libraries.toml").items, parse_gpu_library);
  return libraries;
}

const GpuLibrary* GpuLibrary::of(const std::string& package) {
  const auto found = std::ranges::find_if(all(), [&](const GpuLibrary& library) {
    return library.name == package || library.is_gpu_package(package);
  });
  return found == all().end() ? nullptr : &*found;
}

Requirements GpuLibrary::flavour_for(const Backend& backend) const {
  const auto found = flavours.find(backend.shortened(1));
  return found == flavours.end() ? Requirements{} : found->second;
}

Backends GpuLibrary::majors_for(const Backend& backend) const {
  Backends majors = those(each_of(std::views::keys(flavours), std::identity()),
                          [&](const Backend& major) { return agree(major, backend); });
  std::ranges::sort(majors, {}, &Backend::version);
  return majors;
}

std::string GpuLibrary::cpu_spelling() const {
  if (includes(stated_extras, "cpu")) return name + "[cpu]";
  if (!cpu_packages.empty()) return cpu_packages[0];
  const Requirements twin = flavour_for(Backend::cpu());
  return twin.empty() || twin[0].name == name ? "" : twin[0].name;
}

bool GpuLibrary::is_gpu_package(const std::string& package) const {
  return matches_any(gpu_packages, package);
}

bool GpuLibrary::is_stated_by(const Requirement& requirement) const {
  if (requirement.name != name)
    return is_gpu_package(requirement.name) || matches_any(stated_packages, requirement.name);
  return !requirement.url.empty() ||
         std::ranges::any_of(requirement.extras,
                             [&](const auto& extra) { return matches_any(stated_extras, extra); });
}

bool GpuLibrary::predates_flavours(const Version& version) const {
  return std::ranges::none_of(flavours, [&](const auto& entry) {
    return entry.first.is_cuda() && entry.second[0].specifier.allows(version);
  });
}

bool GpuLibrary::is_gpu_code(const std::string& package, const Version& version,
                             const std::string& file) const {
  return !gpu_code.empty() && glob_matches(gpu_code, file) &&
         (opens.empty() || !opened_by(package, version).empty());
}

Strings GpuLibrary::opened_by(const std::string& package, const Version& version) const {
  for (const auto& [range, names] : opens) {
    if (range.name == package && range.specifier.allows(version)) return names;
  }
  return {};
}

bool is_gpu_package(const std::string& package) {
  const GpuLibrary* library = GpuLibrary::of(package);
  return library != nullptr && library->is_gpu_package(package);
}

Backend backend_of_gpu_package(const std::string& package) {
  if (has(package, "-rocm"))
    return Backend::rocm(Cursor{words(after(package, "-rocm"), "-").at(0)}.take_while(is_digit));
  const std::string major = cuda_major_in_name(package);
  return Backend::cuda(major.empty() ? std::to_string(newest_cuda_major()) : major);
}

Strings with_flavours(Strings names) {
  for (const GpuLibrary& library : GpuLibrary::all()) {
    if (!includes(names, library.name)) continue;
    for (const auto& [backend, flavour] : library.flavours) add_unique(names, flavour[0].name);
  }
  return names;
}

Backend cuda_of_release(const std::string& name, const Version& version) {
  if (has_version_of_cuda(name))
    return version.part(0) < 11 ? Backend() : Backend::cuda(version.prefix(1).str());
  if (!is_cuda_package(name) && !is_gpu_package(name)) return {};
  return Backend::cuda(cuda_major_in_name(name));
}

Backends cuda_majors_in(const Requirements& requirements) {
  Backends majors;
  for (const Requirement& requirement : requirements) {
    const std::string& name = requirement.name;
    if (!has_version_of_cuda(name)) {
      majors.push_back(cuda_of_release(name, {}));
      continue;
    }
    // NVIDIA's libraries have gone without the CUDA in their names since 13.
    const uint64_t first = name.starts_with("nvidia-") ? 13 : 11;
    const uint64_t last = newest_cuda_major() + (requirement.specifier.empty() ? 0 : 1);
    for (uint64_t major = first; major <= last; ++major) {
      if (admits_major(requirement.specifier, major))
        majors.push_back(Backend::cuda(std::to_string(major)));
    }
  }
  std::erase(majors, Backend());
  sort_unique(majors);
  return majors;
}

Backend only_cuda_in(const Requirements& requirements) {
  const Backends majors = cuda_majors_in(requirements);
  return majors.size() == 1 ? majors[0] : Backend();
}

bool is_placeholder(const std::string& name, const Version& version) {
  // AMD holds these names on PyPI, and publishes elsewhere.
  if (is_rocm_package(name) || is_triton(name)) return version.prefix(3) <= Version::of("0.1.0");
  const bool is_of_nvidia = is_cuda_package(name) || !cuda_major_in_name(name).empty();
  return (is_of_nvidia || GpuLibrary::of(name) != nullptr) &&
         version.prefix(3) <= Version::of("0.0.1");
}

}  // namespace provision
