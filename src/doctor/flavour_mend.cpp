#include "doctor/flavour_mend.h"

#include "rows/alternatives.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// By its name, or for a GPU package by its metadata. Empty if neither shows one.
Backend cuda_of(const Distribution& distribution) {
  if (is_gpu_package(distribution.name) && backend_of_gpu_package(distribution.name).is_rocm())
    return backend_of_gpu_package(distribution.name);
  const Backend named = Backend::cuda(cuda_major_in_name(distribution.name));
  if (!named.empty() || !is_gpu_package(distribution.name)) return named;
  return only_cuda_in(distribution.metadata().requirements);
}

/// Whether every GPU library that is there has a flavour for it, in the version that it has.
bool suits_all(const Backend& major, const std::vector<Distribution>& installed) {
  return std::ranges::all_of(installed, [&](const Distribution& distribution) {
    const GpuLibrary* library = find_named(GpuLibrary::all(), distribution.name);
    if (library == nullptr) return true;
    const Requirements flavour = library->flavour_for(major);
    return !flavour.empty() && flavour[0].specifier.allows(lenient_version(distribution.version));
  });
}

/// The library's builds for another CUDA, and what they need that is named for another too.
Strings other_builds(const GpuLibrary& library, const Backend& major,
                     const std::vector<Distribution>& installed) {
  Strings names;
  for (const Distribution& distribution : installed) {
    if (library.is_gpu_package(distribution.name) && cuda_of(distribution) != major)
      add_unique(names, distribution.name);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    for (const Requirement& requirement :
         find_named(installed, names[i])->metadata().requirements) {
      const Distribution* needed = find_named(installed, requirement.name);
      if (needed != nullptr && !cuda_of(*needed).empty() && cuda_of(*needed) != major)
        add_unique(names, needed->name);
    }
  }
  return names;
}

/// A package that stays and requires this one; empty if there is none. torch and the GPU packages
/// of another CUDA are being replaced themselves.
std::string holder_of(const std::string& name, const Strings& leaving, const Backend& major,
                      const Examination& examination) {
  const MarkerValues markers =
      marker_values(examination.host.fixed_python, examination.host.platform);
  for (const Distribution& other : examination.installed) {
    if (includes(leaving, other.name) || comes_with_torch(other.name) ||
        (is_gpu_package(other.name) && cuda_of(other) != major))
      continue;
    for (const Requirement& requirement : other.metadata().requirements) {
      if (requirement.name == name && requirement.applies(markers)) return other.name;
    }
  }
  return "";
}

}  // namespace

Backend cuda_for_repair(const Examination& examination, const Backend& torch) {
  if (const Backend other = examination.host.gpu.other_backend(); !other.empty())
    return agree(torch, other) && !torch.empty() ? torch.shortened(1) : other;
  if (torch.is_cuda()) return torch.shortened(1);
  const auto& installed = examination.installed;
  const auto rank = [&](const Backend& major) {
    const auto is_for_it = [&](const Distribution& each) {
      return (is_same_for_each_cuda(each.name) || is_gpu_package(each.name)) &&
             cuda_of(each) == major;
    };
    const auto is_built_for_it = [&](const Finding& finding) {
      return finding.is<cause::GpuUnused>() && remedy_for(finding).cuda == major.str();
    };
    return std::tuple(suits_all(major, installed),
                      std::ranges::any_of(installed, is_for_it) ||
                          std::ranges::any_of(examination.findings, is_built_for_it),
                      major);
  };
  const Backends majors = cuda_majors_for(examination.host);
  return majors.empty() ? Backend() : std::ranges::max(majors, {}, rank);
}

Either<Mend, std::string> mend_of_flavour(const Remedy& remedy, const Examination& examination,
                                          const Backend& wanted) {
  const GpuLibrary& library = *GpuLibrary::of(remedy.package);
  const Backends rocms = wanted.is_rocm() ? library.majors_for(wanted) : Backends{};
  const Backend major = rocms.empty() ? wanted : rocms[0];
  const Requirements flavour = library.flavour_for(major);
  if (flavour.empty()) {
    if (major.empty()) return std::string("no CUDA runs on this driver and GPU");
    return fmt::format("{} has no build for {}{}", library.name,
                       examination.host.torch ? "torch's " : "", major.describe());
  }
  const bool is_for_other_cuda = !remedy.cuda.empty() && remedy.cuda != major.str();
  if (is_for_other_cuda && !library.source.empty())
    return fmt::format("its builds are on no index; `provision find {}` lists them", library.name);

  Mend mend{.requirement = flavour[0], .cuda = major, .also = {flavour.begin() + 1, flavour.end()}};
  mend.reinstall = is_for_other_cuda && library.is_gpu_package(flavour[0].name);
  if (!is_for_other_cuda) {
    for (const std::string& text : remedy.suppliers)
      mend.also.push_back(Requirement::parse(text).value());
  }

  Strings leaving =
      is_for_other_cuda ? other_builds(library, major, examination.installed) : Strings{};
  for (const std::string& name : library.cpu_packages) {
    if (find_named(examination.installed, name) != nullptr) leaving.push_back(name);
  }
  for (const std::string& name : leaving) {
    if (name == flavour[0].name) continue;
    const std::string holder = holder_of(name, leaving, major, examination);
    if (holder.empty()) {
      mend.removals.push_back(name);
    } else if (library.is_gpu_package(name)) {
      return fmt::format("{0} requires {1}, so install the {0} for {2} first", holder, name,
                         major.describe());
    }
  }
  return mend;
}

}  // namespace provision
