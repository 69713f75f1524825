#include "binary/vendor_check.h"

#include <fmt/format.h>

#include "spec/libraries.h"
#include "spec/rocm.h"

namespace provision {
namespace {

constexpr std::string_view target_placeholder = "@GFXARCH@";

/// The files that a package's libraries look for. Many of ROCm's own have kernels for only a few
/// GPUs, so one file is enough, unless it is torch's.
Strings kpack_names_of(const CheckedPackage& package) {
  Strings names;
  for (const Library& library : package.binaries.libraries) {
    if (holds_torch_kernels(library.path)) return library.elf.kpack_names;
    for (const std::string& name : library.elf.kpack_names) add_unique(names, name);
  }
  return names;
}

bool is_kpack_for(const std::string& file, const std::string& name, const Arch& gpu) {
  if (!has(name, target_placeholder)) {
    const std::string target = "gfx" + before(after(name, "gfx"), ".");
    return file == name && gfx_name_covers(target, gpu).value_or(true);
  }
  const std::string start = before(name, target_placeholder);
  const std::string end = after(name, target_placeholder);
  if (file.size() < start.size() + end.size() || !file.starts_with(start + "gfx") ||
      !file.ends_with(end))
    return false;
  const std::string target = file.substr(start.size(), file.size() - start.size() - end.size());
  return gfx_name_covers(target, gpu).value_or(true);
}

bool has_kpack_for(const Arch& gpu, const Strings& names,
                   const std::vector<CheckedPackage>& packages) {
  for (const CheckedPackage& package : packages) {
    for (const FileEntry& entry : *package.files) {
      const std::string file = after_last(entry.path, '/');
      const auto is_it = [&](const std::string& name) { return is_kpack_for(file, name, gpu); };
      if (file.ends_with(".kpack") && std::ranges::any_of(names, is_it)) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Finding> for_other_vendor(const CheckedPackage& package,
                                        const std::vector<CheckedPackage>& packages,
                                        const CheckHost& host) {
  Backend built;
  if (package.name == "torch") built = host.torch_backend;
  if (is_gpu_package(package.name)) built = backend_of_gpu_package(package.name);
  if (built.is_cpu() || host.gpu.gpus.empty() || !host.gpu.part_for(built).gpus.empty())
    return std::nullopt;
  const GpuModel& gpu = host.gpu.gpus[0];
  const auto takes_its_place = [&](const CheckedPackage& other) {
    return is_gpu_package(other.name) &&
           GpuLibrary::of(other.name) == GpuLibrary::of(package.name) &&
           backend_of_gpu_package(other.name).serves(gpu.arch);
  };
  if (std::ranges::any_of(packages, takes_its_place)) return std::nullopt;
  return Finding{package.name, "", cause::OtherVendor{built, gpu},
                 gpu.is_integrated ? Finding::Severity::doubtful : Finding::Severity::broken};
}

std::optional<Finding> missing_device_code(const CheckedPackage& package,
                                           const std::vector<CheckedPackage>& packages,
                                           const CheckHost& host) {
  const Strings names = kpack_names_of(package);
  const auto is_known_kind = [](const std::string& name) { return name.ends_with(".kpack"); };
  if (names.empty() || host.lacks_dependencies || !std::ranges::all_of(names, is_known_kind))
    return std::nullopt;
  for (const GpuModel& gpu : host.gpu.part_for(Backend::rocm("")).gpus) {
    if (has_kpack_for(gpu.arch, names, packages)) continue;
    const std::string file = replace_all(names[0], target_placeholder, gpu.arch.word());
    const std::string requirement = fmt::format(
        "{}[device-{}]", is_rocm_package(package.name) ? "rocm" : package.name, gpu.arch.word());
    // ROCm's core is of use with no device code of its own.
    const bool is_certain =
        package.is_for_gpu() || (is_rocm_package(package.name) && names.size() > 1);
    return Finding{package.name, "", cause::NoDeviceCode{gpu.arch.processor(), file, requirement},
                   is_certain ? Finding::Severity::broken : Finding::Severity::doubtful};
  }
  return std::nullopt;
}

}  // namespace provision
