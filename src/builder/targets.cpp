#include "builder/targets.h"

#include "session/probe.h"

namespace provision {

GpuCode targets_for(Session& session, const Location& location, const Key& key) {
  if (session.settings.gpus.empty() && !key.gpu.cubin.empty()) return key.gpu;
  GpuCode code;
  const Destination destination(session, location, Destination::Access::look);
  for (const GpuModel& gpu : probe_host(session, destination).gpu.gpus)
    code.merge({{Arch{gpu.capability}}});
  // "--gpu sm90a" names a target as well as a GPU.
  for (const Arch& arch : to_archs(words(join(session.settings.gpus, ","), ",")))
    std::ranges::replace(code.cubin, Arch{arch.number}, arch);
  return code;
}

}  // namespace provision
