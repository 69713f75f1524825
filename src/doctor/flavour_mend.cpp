#include "doctor/flavour_mend.h"

#include "rows/alternatives.h"
#include "spec/packages.h"

namespace provision {
namespace {

/// torch's, or else the one that it is built for, or else the newest that the host runs.
Backends majors_to_try(const Remedy& remedy, const Host& host, const Backend& torch) {
  if (torch.is_cuda()) return {torch.shortened(1)};
  Backends majors = cuda_majors_for(host);
  std::ranges::stable_partition(majors,
                                [&](const Backend& each) { return each.str() == remedy.cuda; });
  return majors;
}

/// Its other builds, and whatever else is for a CUDA that the driver cannot run.
bool gives_way(const std::string& name, const GpuLibrary& library, const Mend& mend,
               const GpuHost& gpu) {
  const Backend own = Backend::cuda(cuda_major_in_name(name));
  if (own.is_cuda() && own != mend.cuda)
    return library.is_gpu_package(name) || !gpu.driver_runs(own.version());
  return name != mend.requirement.name && own.empty() &&
         (library.is_gpu_package(name) || includes(library.cpu_packages, name));
}

}  // namespace

Either<Mend, std::string> mend_of_flavour(const Remedy& remedy, const Examination& examination,
                                          const Backend& torch) {
  const GpuLibrary& library = *GpuLibrary::of(remedy.package);
  const Backends majors = majors_to_try(remedy, examination.host, torch);
  const auto major = std::ranges::find_if(
      majors, [&](const Backend& each) { return !library.flavour_for(each).empty(); });
  if (major == majors.end()) {
    return torch.is_cuda()
               ? fmt::format("{} has no build for torch's {}", library.name, majors[0].describe())
               : fmt::format("{} has no build for this driver and GPU", library.name);
  }
  const bool is_for_other_cuda = !remedy.cuda.empty() && remedy.cuda != major->str();
  if (is_for_other_cuda && !library.source.empty())
    return fmt::format("its builds are on no index; `provision find {}` lists them", library.name);

  const Requirements flavour = library.flavour_for(*major);
  Mend mend{
      .requirement = flavour[0], .cuda = *major, .also = {flavour.begin() + 1, flavour.end()}};
  mend.reinstall = is_for_other_cuda && library.is_gpu_package(flavour[0].name);
  if (!is_for_other_cuda) {
    for (const std::string& text : remedy.suppliers)
      mend.also.push_back(Requirement::parse(text).value());
  }
  for (const Distribution& distribution : examination.installed) {
    if (gives_way(distribution.name, library, mend, examination.host.gpu))
      add_unique(mend.removals, distribution.name);
  }
  return mend;
}

}  // namespace provision
