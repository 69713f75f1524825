#include "spec/toolkit_parts.h"

#include <fmt/format.h>

#include "spec/packages.h"

namespace provision {
namespace {

constexpr uint64_t first_cuda_in_wheels = 13;
constexpr const char* nvcc_wheel = "nvidia-cuda-nvcc";
constexpr const char* archive_suffix = "-redist";

}  // namespace

bool is_toolkit_in_wheels(const Version& release) {
  return release.part(0) >= first_cuda_in_wheels;
}

Requirement toolkit_requirement(const Version& release) {
  // Kernels that sample include cuRAND's headers, and not every torch brings those.
  return Requirement::parse(
             fmt::format("cuda-toolkit[cccl,crt,cudart,culibos,cuobjdump,curand,nvcc,nvvm,profiler]"
                         "=={}.*",
                         release.str()))
      .value();
}

Requirement cuobjdump_requirement(const Version& release) {
  return Requirement::parse(fmt::format("nvidia-cuda-cuobjdump=={}.*", release.part(0))).value();
}

std::string archives_release(const Version& release) {
  std::string newest;
  for (const std::string& known :
       words("11.7.1 11.8.0 12.0.1 12.1.1 12.2.2 12.3.2 12.4.1 12.5.1 12.6.3 12.8.1 12.9.1")) {
    if (refines(known, release.str())) newest = known;
  }
  return newest;
}

Strings archive_components() {
  return words("cuda_cccl cuda_cudart cuda_cuobjdump cuda_nvcc cuda_profiler_api");
}

std::string package_of_component(const std::string& component) {
  return fmt::format("nvidia-{}{}", replace_all(component, "_", "-"), archive_suffix);
}

bool is_compiler_part(const std::string& package) {
  static const Strings wheels = words(
      "nvidia-cuda-cccl nvidia-cuda-crt nvidia-cuda-culibos nvidia-cuda-cuobjdump nvidia-cuda-nvcc "
      "nvidia-cuda-profiler-api nvidia-nvvm");
  return includes(wheels, package) ||
         (package.starts_with("nvidia-") && package.ends_with(archive_suffix));
}

bool is_nvcc_package(const std::string& package) {
  return package == nvcc_wheel || package == package_of_component("cuda_nvcc");
}

std::string toolkit_folder(const Version& release) {
  return fmt::format("nvidia/cu{}", release.part(0));
}

Version runtime_release_among(const PackageVersions& packages, uint64_t major) {
  for (const auto& [name, version] : packages) {
    if (without_cuda_major(name) == "nvidia-cuda-runtime" && version.part(0) == major)
      return version.prefix(2);
  }
  return {};
}

Version toolkit_release_among(const PackageVersions& packages) {
  if (const auto archive = packages.find(package_of_component("cuda_nvcc"));
      archive != packages.end())
    return archive->second.prefix(2);
  const auto nvcc = packages.find(nvcc_wheel);
  if (nvcc == packages.end() || !is_toolkit_in_wheels(nvcc->second)) return {};
  const Version release = nvcc->second.prefix(2);
  for (const char* part : {"nvidia-cuda-crt", "nvidia-nvvm"}) {
    if (packages.contains(part) && packages.at(part).prefix(2) != release) return {};
  }
  return runtime_release_among(packages, release.part(0)) == release ? release : Version();
}

bool has_toolkit_headers(const PackageVersions& packages) {
  return packages.contains("nvidia-cuda-cccl") ||
         packages.contains(package_of_component("cuda_cccl"));
}

}  // namespace provision
