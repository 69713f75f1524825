#include "builder/nvcc.h"

#include "check/compilers.h"
#include "net/secrets.h"
#include "spec/packages.h"

namespace provision {
namespace {

Toolkit find_toolkit(const CudaBuild& build, const Variables& variables,
                     const std::optional<Error>& why_none_of_ours) {
  const std::string major = build.cuda.shortened(1).str();
  const std::string advice =
      fmt::format("install the CUDA {}toolkit (a -devel image has it), and point CUDA_HOME at it",
                  major.empty() ? "" : major + " ");
  const std::string ours =
      why_none_of_ours ? fmt::format("\n\nprovision has none to give: {}", why_none_of_ours->what())
                       : "";
  const auto toolkit = Toolkit::at(Toolkit::home_for(variables));
  if (!toolkit) {
    const std::string named = Toolkit::named_in(variables);
    throw Conflict(
        fmt::format("this is a CUDA build, and there is no nvcc {}{}",
                    named.empty() ? "on PATH or in /usr/local/cuda" : "in " + named, ours),
        advice);
  }
  if (!major.empty() && toolkit->release.prefix(1).str() != major) {
    throw Conflict(
        fmt::format("{} is from CUDA {}, and this row's torch is built with CUDA {}{}",
                    toolkit->nvcc().string(), toolkit->release.str(), build.cuda.str(), ours),
        advice + ", or build for another row");
  }
  return *toolkit;
}

}  // namespace

Toolkit require_toolkit(const CudaBuild& build, const Environment& environment,
                        const std::optional<Error>& why_none_of_ours, const fs::path& scratch) {
  using Lack = cause::CannotCompile::Lack;
  Variables variables = environment.with_stated(build.variables).activated();
  remove_secrets(variables);
  Toolkit toolkit = find_toolkit(build, variables, why_none_of_ours);
  const Archs known = toolkit.known_targets();
  for (const Arch& arch : build.targets.native) {
    if (known.empty() || includes(known, Arch{arch.number})) continue;
    throw Conflict(fmt::format("nvcc {} cannot compile for sm_{}; it knows {}",
                               toolkit.release.str(), arch.str(), GpuCode{known}.describe()),
                   "use a row and a toolkit of a CUDA release that supports this GPU");
  }
  if (const auto lack = lack_of_host_compiler(variables, toolkit.home / host_config_header))
    throw refusal_to_compile(build.package, *lack);
  if (!has_headers(environment.python))
    throw refusal_to_compile(build.package,
                             {Lack::python_headers, "", environment.python.version.number().str()});
  if (const auto error = toolkit.try_kernel(build.targets.native, variables, scratch))
    throw refusal_to_compile(build.package, {Lack::unknown, *error});
  return toolkit;
}

Variables target_variables(const GpuCode& targets) {
  if (const Archs hip = targets.hip_targets(); !hip.empty()) {
    const std::string list = join(to_strings(hip), ";");
    return {{gfx_list, list}, {"GPU_ARCHS", list}};
  }
  Strings dotted;
  for (const Arch& arch : targets.native)
    dotted.push_back(arch.dotted() + (includes(targets.portable, arch) ? "+PTX" : ""));
  Variables all = package_build_variables(targets);
  all[arch_list] = join(dotted, ";");
  return all;
}

Variables toolkit_variables(const Toolkit& toolkit) {
  // With no driver, only the toolkit's stub lets a build link to libcuda.
  Strings folders = words(variable("LIBRARY_PATH"), ":");
  folders.push_back(toolkit.home / "lib64/stubs");
  return {{"CUDA_HOME", toolkit.home}, {"LIBRARY_PATH", join(folders, ":")}, {"NVCC_THREADS", "1"}};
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
    const Archs arch = to_archs({before(item, "+PTX")});
    code.merge({arch, item.ends_with("+PTX") ? arch : Archs{}});
  }
  return code;
}

}  // namespace provision
