#include "builder/nvcc.h"

#include "spec/packages.h"
#include "util/error.h"
#include "util/process.h"

namespace provision {

Toolchain Toolchain::require(const Variables& overrides, const Backend& torch_cuda,
                             const GpuCode& targets) {
  const std::string home = overrides.contains("CUDA_HOME")
                               ? overrides.at("CUDA_HOME")
                               : first_variable({"CUDA_HOME", "CUDA_PATH"});
  fs::path nvcc = find_program(home.empty() ? "nvcc" : home + "/bin/nvcc");
  if (nvcc.empty() && home.empty()) nvcc = find_program("/usr/local/cuda/bin/nvcc");
  const std::string major = torch_cuda.shortened(1).str();
  const std::string advice = fmt::format(
      "install the CUDA {} toolkit (a -devel image has it), and point CUDA_HOME at it", major);
  if (nvcc.empty())
    throw Conflict(fmt::format("this is a CUDA build, and there is no nvcc {}",
                               home.empty() ? "on PATH or in /usr/local/cuda" : "in " + home),
                   advice);
  const auto ask = [&](const char* flag) {
    return run({.arguments = {nvcc, flag}, .timeout = std::chrono::seconds(60)}).out;
  };
  Toolchain toolchain{nvcc, trim(before(after(ask("--version"), "release "), ","))};
  if (before(toolchain.cuda, ".") != major) {
    throw Conflict(fmt::format("{} is from CUDA {}, and this row's torch is built with CUDA {}",
                               nvcc.string(), toolchain.cuda, torch_cuda.str()),
                   advice + ", or build for another row");
  }
  const Archs known = to_archs(words(ask("--list-gpu-arch")));
  for (const Arch& arch : targets.cubin) {
    if (known.empty() || includes(known, Arch{arch.number})) continue;
    throw Conflict(fmt::format("nvcc {} cannot compile for sm_{}; it knows {}", toolchain.cuda,
                               arch.str(), GpuCode{known}.describe()),
                   "use a row and a toolkit of a CUDA release that supports this GPU");
  }
  return toolchain;
}

Variables target_variables(const GpuCode& targets) {
  Strings dotted;
  for (const Arch& arch : targets.cubin)
    dotted.push_back(arch.dotted() + (includes(targets.ptx, arch) ? "+PTX" : ""));
  Variables all = package_build_variables(targets);
  all["TORCH_CUDA_ARCH_LIST"] = join(dotted, ";");
  return all;
}

Variables Toolchain::variables(const GpuCode& targets) const {
  Variables all = target_variables(targets);
  all["CUDA_HOME"] = real_path(nvcc).parent_path().parent_path();
  // With no driver, only the toolkit's stub lets a build link to libcuda.
  all["LIBRARY_PATH"] =
      join(words(fmt::format("{}:{}/lib64/stubs", variable("LIBRARY_PATH"), all["CUDA_HOME"]), ":"),
           ":");
  all["NVCC_THREADS"] = "1";
  return all;
}

unsigned compile_jobs(const Resources& resources) {
  // An allowance for one single-threaded nvcc on flash-attn's heaviest files.
  constexpr uint64_t memory_per_job = uint64_t{6} << 30U;
  return static_cast<unsigned>(
      std::clamp<uint64_t>(resources.memory / memory_per_job, 1, resources.cpus));
}

GpuCode parse_arch_list(std::string_view text) {
  GpuCode code;
  for (const std::string& item : words(text, "; ,")) {
    const Archs arch = to_archs({before(item, "+")});
    code.merge({arch, item.ends_with("+PTX") ? arch : Archs{}});
  }
  return code;
}

}  // namespace provision
