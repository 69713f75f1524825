#include "builder/targets.h"

#include "session/probe.h"
#include "spec/kernels.h"

namespace provision {

Host host_for_builds(Session& session, const Location& location) {
  return probe_host(session, Destination(session, location, Destination::Access::look));
}

GpuCode targets_for(Session& session, const Location& location, const Key& key) {
  if (session.settings.gpus.empty() && !key.gpu.native.empty()) return key.gpu;
  const GpuHost host = host_for_builds(session, location).gpu;
  GpuCode code{(key.backend.is_rocm() ? host.part_for(key.backend) : host.cuda_part()).archs()};
  // "--gpu sm90a" names a target as well as a GPU.
  for (const Arch& arch : to_archs(words(join(session.settings.gpus, ","), ",")))
    std::ranges::replace(code.native, arch.processor(), arch);
  return code;
}

std::vector<GpuCode> builds_for(Session& session, const Project& project, const Key& key,
                                const std::string& package, const Version& version) {
  GpuCode wanted = targets_for(session, project.location, key);
  const KernelFacts& facts = KernelFacts::of(package);
  if (!facts.is_about(version) || includes(project.manifest.check.skipped, package))
    return {wanted};
  const auto take_out = [&](const std::function<bool(const Arch&)>& is_taken) {
    GpuCode taken{those(wanted.native, is_taken), those(wanted.portable, is_taken)};
    std::erase_if(wanted.native, is_taken);
    std::erase_if(wanted.portable, is_taken);
    return taken;
  };
  const GpuCode unsupported =
      take_out([&](const Arch& arch) { return !facts.supports(version, arch); });
  if (!unsupported.empty()) {
    const std::string why =
        fmt::format("{} does not support {}, however it is built", package, unsupported.describe());
    if (wanted.empty() || !session.settings.gpus.empty() || key.gpu.native.empty())
      throw Conflict(why,
                     fmt::format("name other GPUs with --gpu; if its `source` is one that does, "
                                 "list {} in the `skip` of [check]",
                                 package));
    session.reporter.info(why + ", so that is left out");
  }
  std::vector<GpuCode> builds;
  for (const int gpu : facts.built_apart) {
    const GpuCode apart = take_out([&](const Arch& arch) { return arch.number == gpu; });
    if (!apart.empty()) builds.push_back(apart);
  }
  if (!wanted.empty() || builds.empty()) builds.push_back(wanted);
  return builds;
}

}  // namespace provision
