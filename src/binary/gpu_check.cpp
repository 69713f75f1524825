#include "binary/gpu_check.h"

#include "spec/cuda.h"
#include "spec/kernels.h"
#include "spec/libraries.h"
#include "spec/packages.h"
#include "spec/rocm.h"
#include "spec/version.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

using Severity = Finding::Severity;

/// Below this share of a library's kernels, it is worth saying that some are missing.
constexpr double full_share = 0.75;
/// At or below this one, it is worth a warning.
constexpr double stray_share = 0.1;

struct Coverage {
  const Library* library = nullptr;
  double share = 0;
};

/// Of each set of alternative builds of a library, the one that serves the GPU best.
std::map<std::string, Coverage> best_coverage(const Binaries& binaries, const Arch& gpu) {
  std::map<std::string, Coverage> best;
  for (const Library& library : binaries.libraries) {
    if (library.elf.fatbin.all_targets().part_for(gpu).empty()) continue;
    const Coverage own{&library, library.elf.fatbin.share(gpu)};
    Coverage& known = best[library.variant_group()];
    if (known.library == nullptr || own.share > known.share) known = own;
  }
  return best;
}

/// The same as `kernel_fault`, with all that the binaries and the variables add to it.
std::optional<Cause> why_nothing_runs(const Binaries& binaries, const GpuCode& code,
                                      const CheckHost& host) {
  if (auto why = kernel_fault(code, binaries.ptx_cuda(), host.gpu)) return why;
  if (code.empty()) return std::nullopt;
  const bool lacks_zstd =
      !host.gpu.cuda.empty() && Version::of(host.gpu.cuda) < Version::of(first_cuda_with_zstd);
  GpuCode without_zstd;
  for (const Library& library : binaries.libraries)
    without_zstd.merge(library.elf.fatbin.without_zstd);
  for (const Arch& gpu : host.gpu.cuda_part().archs()) {
    if (lacks_zstd && !without_zstd.runs_on(gpu)) return cause::CompressedKernels{host.gpu.cuda};
    if (!host.forbids_ptx.empty() && !code.has_native_for(gpu))
      return cause::KernelsForbidden{host.forbids_ptx, gpu};
    if (!host.forbids_cubin.empty() && !GpuCode{{}, code.portable}.runs_on(gpu))
      return cause::KernelsForbidden{host.forbids_cubin, gpu};
  }
  return std::nullopt;
}

Finding::Excuse excuse_for(const CheckedPackage& package) {
  if (package.binaries.has_unread_gpu_code()) return Finding::Excuse::unread_kernels;
  if (package.binaries.compiles_kernels()) return Finding::Excuse::compiles_kernels;
  return package.is_for_gpu() ? Finding::Excuse::none : Finding::Excuse::works_on_cpu;
}

/// Whether it has only targets such as `100f`, beside a larger library that serves this GPU.
bool is_add_on(const Library& library, const std::map<std::string, Coverage>& all) {
  const GpuCode code = library.elf.fatbin.all_targets();
  const auto is_specific = [](const Arch& arch) { return arch.runs_cuda() && arch.suffix != 0; };
  if (!std::ranges::all_of(code.native, is_specific) ||
      !std::ranges::all_of(code.portable, is_specific))
    return false;
  return std::ranges::any_of(all, [&](const auto& entry) {
    const Coverage& other = entry.second;
    return other.share > stray_share &&
           other.library->elf.fatbin.containers.size() > library.elf.fatbin.containers.size();
  });
}

/// For each library that is named for a GPU, and of which no such build runs there.
Findings named_libraries_without_kernels(const CheckedPackage& package, const GpuHost& host) {
  std::map<std::string, std::optional<Finding>> by_group;
  for (const Library& library : package.binaries.libraries) {
    const Fatbin& fatbin = library.elf.fatbin;
    if (!library.is_named_for(host)) continue;
    const GpuHost named{{{.arch = {gpu_in_path(library.path)}}}, host.driver, host.cuda};
    auto why = fatbin.partly_unread ? std::nullopt
                                    : kernel_fault(fatbin.all_targets(), fatbin.ptx_cuda, named);
    if (auto* none = why ? std::get_if<cause::NoKernels>(&*why) : nullptr)
      none->in = library.file_name();
    const auto [group, is_first] = by_group.try_emplace(library.variant_group(host));
    if (!why) group->second.reset();
    if (why && is_first) group->second = Finding{package.name, library.path, *why};
  }
  Findings findings;
  for (const auto& [group, finding] : by_group) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

/// The whole verdict where a lack of kernels proves little: an integrated GPU need not be what a
/// package for another vendor is installed for, and Intel's code is not read.
std::optional<Findings> without_code_of_vendor(const CheckedPackage& package, const GpuHost& host) {
  if (host.gpus.empty()) return std::nullopt;
  const GpuModel& gpu = host.gpus[0];
  const GpuCode code = package.binaries.decisive_targets();
  const bool is_for_others = !code.empty() && code.part_for(gpu.arch).empty();
  if (gpu.arch.has_readable_code() && !(gpu.is_integrated && is_for_others)) return std::nullopt;
  if (!is_for_others || !package.is_for_gpu() ||
      std::ranges::any_of(package.binaries.outside_needs(), is_oneapi_library))
    return Findings{};
  return Findings{{package.name, "", cause::NoKernels{code, gpu.arch}, Severity::doubtful}};
}

Findings libraries_with_few_kernels(const CheckedPackage& package, const GpuHost& host) {
  Findings findings;
  for (const GpuModel& gpu : host.gpus) {
    const auto all = best_coverage(package.binaries, gpu.arch);
    for (const auto& [group, coverage] : all) {
      if (coverage.share >= full_share) continue;
      const Library& library = *coverage.library;
      // NVIDIA's libraries, and others that do not link torch, choose among their kernels.
      const bool worrying = coverage.share <= stray_share && package.binaries.links_torch() &&
                            !is_add_on(library, all);
      findings.push_back({package.name, library.path,
                          cause::FewKernels{library.elf.fatbin.all_targets().part_for(gpu.arch),
                                            gpu.arch, coverage.share},
                          worrying ? Severity::doubtful : Severity::note});
    }
  }
  return findings;
}

}  // namespace

std::optional<Cause> kernel_fault(const GpuCode& code, const std::string& ptx_cuda,
                                  const GpuHost& host) {
  if (code.empty()) return std::nullopt;
  for (const GpuModel& gpu : host.gpus) {
    const GpuCode usable = usable_on(code, gpu.arch, host.cuda);
    if (usable.has_native_for(gpu.arch)) continue;
    if (!usable.runs_on(gpu.arch)) {
      const GpuCode vendors = code.part_for(gpu.arch);
      return cause::NoKernels{vendors.empty() ? code : vendors, gpu.arch};
    }
    if (!host.cuda.empty() && Version::of(ptx_cuda) > Version::of(host.cuda))
      return cause::PtxTooNew{gpu.arch, ptx_cuda, host.cuda};
  }
  return std::nullopt;
}

std::optional<cause::UnsupportedGpu> unsupported_gpu(const std::string& package,
                                                     const Version& version, const GpuCode& code,
                                                     const GpuHost& host) {
  const KernelFacts& facts = KernelFacts::of(package);
  for (const Arch& gpu : host.archs()) {
    // That it has no code for the GPU says more.
    if (facts.supports(version, gpu, code) || (!code.empty() && !code.runs_on(gpu))) continue;
    return cause::UnsupportedGpu{gpu, version.without_local().str(), facts.supports(version, gpu)};
  }
  return std::nullopt;
}

double coverage_of(const Binaries& binaries, const GpuHost& host) {
  double least = 1;
  for (const GpuModel& gpu : host.gpus) {
    const auto libraries = best_coverage(binaries, gpu.arch);
    double sum = 0;
    for (const auto& [group, coverage] : libraries)
      sum += coverage.share >= full_share ? 1 : coverage.share;
    if (!libraries.empty()) least = std::min(least, sum / static_cast<double>(libraries.size()));
  }
  return least;
}

Findings check_gpu_code(const CheckedPackage& package, const CheckHost& host) {
  const Binaries& binaries = package.binaries;
  if (const auto findings = without_code_of_vendor(package, host.gpu)) return *findings;
  if (const auto why = unsupported_gpu(package.name, lenient_version(package.version),
                                       binaries.all_targets(), host.gpu))
    return {{package.name, "", *why}};
  // A row has those of each GPU that it is for.
  if (is_prebuilt_kernels(package.name) && !package.pinned) return {};
  const Finding::Excuse excuse = excuse_for(package);
  const bool excused = excuse != Finding::Excuse::none;
  Findings findings = named_libraries_without_kernels(package, host.gpu);
  if (const auto why = why_nothing_runs(
          binaries, excused ? binaries.all_targets() : binaries.decisive_targets(), host))
    findings = {{package.name, "", *why}};
  for (Finding& finding : findings) {
    finding.excuse = excuse;
    // Those that torch uses are torch's to choose among.
    const bool is_torchs = is_cuda_package(package.name) || is_rocm_package(package.name);
    if (excused) finding.severity = is_torchs ? Severity::note : Severity::doubtful;
  }
  if (!findings.empty()) return findings;

  findings = libraries_with_few_kernels(package, host.gpu);
  // torch's other libraries always have kernels for only a few GPUs.
  if (package.name == "torch")
    std::erase_if(findings,
                  [](const Finding& finding) { return !holds_torch_kernels(finding.file); });
  return findings;
}

}  // namespace provision
