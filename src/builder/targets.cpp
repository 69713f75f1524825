#include "builder/targets.h"

#include "session/probe.h"
#include "spec/kernels.h"

namespace provision {

Host host_for_builds(Session& session, const Location& location) {
  return probe_host(session, Destination(session, location, Destination::Access::look));
}

GpuCode targets_for(Session& session, const Location& location, const Key& key) {
  if (session.settings.gpus.empty() && !key.gpu.cubin.empty()) return key.gpu;
  GpuCode code;
  for (const GpuModel& gpu : host_for_builds(session, location).gpu.gpus)
    code.merge({{Arch{gpu.capability}}});
  // "--gpu sm90a" names a target as well as a GPU.
  for (const Arch& arch : to_archs(words(join(session.settings.gpus, ","), ",")))
    std::ranges::replace(code.cubin, Arch{arch.number}, arch);
  return code;
}

std::vector<GpuCode> builds_for(Session& session, const Project& project, const Key& key,
                                const std::string& package, const Version& version) {
  GpuCode wanted = targets_for(session, project.location, key);
  const KernelFacts& facts = KernelFacts::of(package);
  if (!facts.is_about(version) || includes(project.manifest.check.skipped, package))
    return {wanted};
  const auto take_out = [&](const std::function<bool(const Arch&)>& is_taken) {
    GpuCode taken{those(wanted.cubin, is_taken), those(wanted.ptx, is_taken)};
    std::erase_if(wanted.cubin, is_taken);
    std::erase_if(wanted.ptx, is_taken);
    return taken;
  };
  const GpuCode unsupported =
      take_out([&](const Arch& arch) { return !facts.supports(version, arch.number); });
  if (!unsupported.empty()) {
    const std::string why =
        fmt::format("{} does not support {}, however it is built", package, unsupported.describe());
    if (wanted.empty() || !session.settings.gpus.empty() || key.gpu.cubin.empty())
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
