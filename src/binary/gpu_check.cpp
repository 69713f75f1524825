#include "binary/gpu_check.h"

#include <fmt/format.h>

#include "spec/cuda.h"
#include "spec/version.h"

namespace provision {
namespace {

/// Below this share of a library's kernels, it is worth saying that some are missing.
constexpr double full_share = 0.75;

}  // namespace

std::string gpu_misfit(const GpuCode& code, const std::string& ptx_cuda, const GpuHost& host) {
  for (const GpuModel& gpu : host.gpus) {
    if (code.empty() || code.has_cubin_for(gpu.capability)) continue;
    if (!code.runs_on(gpu.capability))
      return fmt::format("has kernels for {} only, and none runs on sm_{}", code.describe(),
                         gpu.capability);
    if (host.cuda.empty() || Version::of(ptx_cuda) <= Version::of(host.cuda)) continue;
    const std::string driver = paired_driver(ptx_cuda);
    return fmt::format(
        "has only PTX for sm_{}, and compiling it needs {} (CUDA {}); this driver supports CUDA {}",
        gpu.capability,
        driver.empty() ? "a newer driver" : fmt::format("driver {} or newer", driver), ptx_cuda,
        host.cuda);
  }
  return "";
}

std::string gpu_remedy(const std::string& package, const std::string& misfit) {
  if (has(misfit, "only PTX"))
    return "update the NVIDIA driver, or pin a build with machine code for this GPU";
  return fmt::format(
      "pin a build for this GPU with `provision add URL`, or make one with `provision build {}`",
      package);
}

std::vector<Issue> check_gpu_code(const std::string& package, const Findings& findings,
                                  const GpuHost& host) {
  const bool jit = findings.compiles_kernels();
  const std::string why = gpu_misfit(jit ? findings.all_targets() : findings.limiting_targets(),
                                     findings.ptx_cuda(), host);
  if (!why.empty()) {
    return {{package, jit ? why + "; it may compile others at run time" : why,
             gpu_remedy(package, why), !jit}};
  }
  std::vector<Issue> issues;
  if (package == "torch") return issues;
  for (const GpuModel& gpu : host.gpus) {
    std::map<std::string, std::pair<double, const Library*>> best;
    for (const Library& library : findings.libraries) {
      if (library.elf.fatbin.containers.empty()) continue;
      auto& [share, which] = best[library.variant_group()];
      const double own = library.elf.fatbin.share(gpu.capability, true);
      if (which == nullptr || own > share) {
        share = own;
        which = &library;
      }
    }
    for (const auto& [group, entry] : best) {
      if (entry.first >= full_share) continue;
      issues.push_back(
          {package,
           fmt::format("has {} kernels for sm_{} in {} ({}); what needs the rest will fail",
                       entry.first > 0 ? "only some" : "no", gpu.capability, entry.second->path,
                       entry.second->elf.fatbin.all_targets().describe()),
           "", false});
    }
  }
  return issues;
}

}  // namespace provision
