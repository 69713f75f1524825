#include "prebuilt/objections.h"

#include "binary/finding_text.h"
#include "binary/gpu_check.h"
#include "prebuilt/targets.h"
#include "spec/torch.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

std::string gpu_objection(const Prebuilt& build, const Situation& situation, const GpuModel& gpu) {
  const GpuHost one{{gpu}, situation.gpu.driver, situation.gpu.cuda};
  if (const auto why = gpu_misfit(build.key.gpu, build.ptx_cuda, one))
    return trim(message_of({"", "", *why}));
  // A derived row takes the torch that is built with the same CUDA.
  const bool brings_torch = situation.key.backend.shortened(1) == situation.key.backend;
  const Version torch = brings_torch ? Version::of(build.key.torch_series()) : Version{};
  if (!build.key.backend.is_cuda() || (!build.key.gpu.empty() && !brings_torch) ||
      torch_may_run_on(torch, build.key.backend, situation.key.platform, gpu.capability))
    return "";
  return fmt::format("is for {}, which does not serve sm_{}", build.key.backend.describe(),
                     gpu.capability);
}

std::string torch_objection(const Prebuilt& build, const Key& target) {
  const auto may_mean = [&](const std::string& torch) { return torch_agrees({torch}, target); };
  if (!torch_agrees(build.key, target)) return describe(Misfit::torch, build.key, target);
  if (!build.ambiguous_torch.empty() && std::ranges::none_of(build.ambiguous_torch, may_mean))
    return "is for torch " + join(build.ambiguous_torch, " or ");
  const std::string limit = unmet_torch_limit(target, build.torch_limits);
  return limit.empty() ? "" : "requires " + limit;
}

}  // namespace

Strings objections_here(const Prebuilt& build, const Want& want, const Situation& situation) {
  const Key& key = situation.key;
  Strings found;
  if (build.fault) found.push_back("is refused: " + build.fault->headline());
  for (const Specifier& versions : want.versions) {
    if (!versions.allows(build.full_version)) found.push_back("is outside " + versions.str());
  }
  if (build.file.yanked && !want.names_exactly(build.version)) found.emplace_back("is yanked");
  if (!build.key.platform.empty() && build.key.platform != key.platform)
    found.push_back("is for " + build.key.platform);
  if (!refines(key.python, build.key.python)) {
    found.push_back("is for Python " + build.key.python.str());
  } else if (!build.tags.allows_python(key.python)) {
    found.push_back(describe(Misfit::python_tags, build.key, key, build.tags));
  } else if (!python_satisfies(key.python, build.file.requires_python)) {
    found.push_back("requires Python " + build.file.requires_python);
  }
  if (!situation.glibc.empty() && Version::of(build.glibc) > Version::of(situation.glibc))
    found.push_back(fmt::format("needs glibc {}, not {}", build.glibc, situation.glibc));
  return found;
}

Strings objections_for(const Prebuilt& build, const Key& target, const Situation& situation,
                       const GpuNeed& gpus) {
  Strings found{torch_objection(build, target)};
  Key key = build.key;
  if (!agree(key.backend, target.backend)) {
    found.push_back(describe(Misfit::backend, key, target));
  } else if (!key.gpu.empty() && target.backend.excludes_cuda()) {
    found.push_back(describe(Misfit::needs_nvidia, key, target));
  }
  if (!key.cxx11abi && build.known != Prebuilt::Known::binaries && build.pin == nullptr)
    key.cxx11abi = torch_cxx11abi(Version::of(key.torch_series()), key.backend, target.platform);
  if (found[0].empty() && key.cxx11abi && target.cxx11abi && key.cxx11abi != target.cxx11abi)
    found.push_back(describe(Misfit::abi, key, target));

  Strings for_gpus;
  for (const GpuModel& gpu : gpus.host.gpus)
    for_gpus.push_back(gpu_objection(build, situation, gpu));
  const bool serves_some = std::erase(for_gpus, "") > 0;
  if (!for_gpus.empty() && !(serves_some && gpus.one_is_enough)) found.push_back(for_gpus[0]);
  if (!build.verdicts.empty()) {
    const auto verdict = build.verdicts.find(verdict_id(target, situation));
    if (verdict != build.verdicts.end()) found.push_back(verdict->second);
  }
  std::erase(found, "");
  return found;
}

GpuNeed GpuNeed::whole(const Situation& situation, const Key& target) {
  if (situation.gpu_rule != GpuRule::kept)
    return {situation.gpu, situation.gpu_rule == GpuRule::any};
  GpuNeed need{situation.gpu};
  std::erase_if(need.host.gpus, [&](const GpuModel& gpu) {
    return std::ranges::count(common_gpus(), gpu.capability, &GpuModel::capability) == 0 ||
           !torch_may_run_on(Version::of(target.torch), target.backend, target.platform,
                             gpu.capability);
  });
  return need.host.gpus.empty() ? least(situation) : need;
}

GpuNeed GpuNeed::least(const Situation& situation) {
  return {situation.gpu, situation.gpu_rule != GpuRule::all};
}

std::vector<GpuNeed> GpuNeed::parts(const Situation& situation, const Key& target) {
  if (situation.gpu_rule != GpuRule::each || situation.gpu.gpus.empty())
    return {whole(situation, target)};
  std::vector<GpuNeed> each;
  for (const GpuModel& gpu : situation.gpu.gpus)
    each.push_back({{{gpu}, situation.gpu.driver, situation.gpu.cuda}});
  return each;
}

std::string verdict_id(const Key& target, const Situation& situation) {
  const Key torch{.torch = target.torch_series(),
                  .backend = target.backend.shortened(1),
                  .cxx11abi = target.cxx11abi};
  return fmt::format("{} on {}", torch.str(), situation.name);
}

}  // namespace provision
