#include "prebuilt/build_fit.h"

#include "binary/gpu_check.h"
#include "solve/torches.h"
#include "spec/torch.h"
#include "wheel/metadata.h"

namespace provision {
namespace {

Mismatch of_build(Part part, std::string wanted = "", std::string had = "") {
  return {Mismatch::Of::build, part, std::move(wanted), std::move(had)};
}

std::optional<Mismatch> gpu_mismatch(const Prebuilt& build, const Situation& situation,
                                     const GpuModel& gpu) {
  const GpuHost one{{gpu}, situation.gpu.driver, situation.gpu.cuda};
  if (const auto why = kernel_fault(build.key.gpu, build.ptx_cuda, one))
    return Mismatch{.part = Part::kernels, .finding = Finding{"", "", *why}};
  // A derived row takes the torch that is built with the same CUDA.
  const bool brings_torch = situation.key.backend.shortened(1) == situation.key.backend;
  const Version torch = brings_torch ? Version::of(build.key.torch_series()) : Version{};
  if (!build.key.is_for_gpu() || build.key.backend.empty() ||
      (!build.key.gpu.empty() && !brings_torch) ||
      torch_may_run_on(torch, build.key.backend, situation.key.platform, gpu.arch))
    return std::nullopt;
  return of_build(Part::gpu_dropped, build.key.backend.describe(), gpu.arch.label());
}

std::optional<Mismatch> torch_mismatch(const Prebuilt& build, const Key& torch_key) {
  const auto may_mean = [&](const std::string& torch) { return torch_agrees({torch}, torch_key); };
  if (!torch_agrees(build.key, torch_key))
    return Mismatch::of_key(Part::torch, build.key, torch_key);
  if (!build.ambiguous_torch.empty() && std::ranges::none_of(build.ambiguous_torch, may_mean))
    return of_build(Part::torch, join(build.ambiguous_torch, " or "));
  if (const Specifier* range = unmet_range(torch_key, build.torch_ranges))
    return of_build(Part::requires_torch, range->str());
  return std::nullopt;
}

}  // namespace

Mismatches mismatches_here(const Prebuilt& build, const Want& want, const Situation& situation) {
  const Key& key = situation.key;
  Mismatches found;
  const auto note = [&](Part part) {
    found.push_back(Mismatch::of_key(part, build.key, key, build.tags));
  };
  if (build.fault) found.push_back(of_build(Part::fault, build.fault->headline()));
  for (const Specifier& versions : want.versions) {
    if (!versions.allows(build.full_version))
      found.push_back(of_build(Part::version, "", versions.str()));
  }
  const auto names_it = [&](const Specifier& versions) {
    return versions.exact().value_or(Version{}).without_local() == build.version;
  };
  if (build.file.yanked && std::ranges::none_of(want.versions, names_it)) note(Part::yanked);
  if (build.pin == nullptr && want.cutoff.excludes(build.file.upload_time))
    found.push_back(of_build(Part::upload_time, "", want.cutoff.time()));
  if (!build.key.platform.empty() && build.key.platform != key.platform) note(Part::platform);
  if (!refines(key.python, build.key.python)) {
    note(Part::python);
  } else if (!build.tags.allows_python(key.python)) {
    note(Part::python_tags);
  } else if (!python_satisfies(key.python, build.file.requires_python)) {
    found.push_back(of_build(Part::requires_python, build.file.requires_python));
  }
  if (!situation.glibc.empty() && Version::of(build.glibc) > Version::of(situation.glibc))
    found.push_back(of_build(Part::glibc, build.glibc, situation.glibc));
  return found;
}

Mismatches mismatches_for(const Prebuilt& build, const Key& torch_key, const Situation& situation,
                          const GpuNeed& gpus) {
  Mismatches found;
  const std::optional<Mismatch> other_torch = torch_mismatch(build, torch_key);
  if (other_torch) found.push_back(*other_torch);
  Key key = build.key;
  const auto note = [&](Part part) { found.push_back(Mismatch::of_key(part, key, torch_key)); };
  if (!agree(key.backend, torch_key.backend)) {
    note(Part::backend);
  } else if (!key.gpu.empty() && key.gpu.part_for(torch_key.backend).empty()) {
    note(Part::vendor);
  }
  if (!key.cxx11abi && build.known != Prebuilt::Known::binaries && build.pin == nullptr)
    key.cxx11abi = torch_cxx11abi(Version::of(key.torch_series()), key.backend, torch_key.platform);
  if (!other_torch && key.cxx11abi && torch_key.cxx11abi && key.cxx11abi != torch_key.cxx11abi)
    note(Part::abi);

  Mismatches for_gpus;
  for (const GpuModel& gpu : gpus.host.gpus) {
    if (const auto mismatch = gpu_mismatch(build, situation, gpu)) for_gpus.push_back(*mismatch);
  }
  const bool serves_some = for_gpus.size() < gpus.host.gpus.size();
  if (!for_gpus.empty() && !(serves_some && gpus.one_is_enough)) found.push_back(for_gpus[0]);
  if (build.verdicts.empty()) return found;
  const auto verdict = build.verdicts.find(verdict_id(torch_key, situation));
  if (verdict == build.verdicts.end()) return found;
  if (const std::optional<Mismatch>& refusal = verdict->second) found.push_back(*refusal);
  return found;
}

GpuNeed GpuNeed::whole(const Situation& situation, const Key& torch_key) {
  if (situation.gpu_rule != GpuRule::kept)
    return {situation.gpu, situation.gpu_rule == GpuRule::any};
  GpuNeed need{situation.gpu};
  std::erase_if(need.host.gpus, [&](const GpuModel& gpu) {
    return !is_common(gpu.arch) ||
           !torch_may_run_on(Version::of(torch_key.torch), torch_key.backend, torch_key.platform,
                             gpu.arch);
  });
  return need.host.gpus.empty() ? least(situation) : need;
}

GpuNeed GpuNeed::least(const Situation& situation) {
  return {situation.gpu, situation.gpu_rule != GpuRule::all};
}

std::vector<GpuNeed> GpuNeed::parts(const Situation& situation, const Key& torch_key) {
  if (situation.gpu_rule != GpuRule::each || situation.gpu.gpus.empty())
    return {whole(situation, torch_key)};
  std::vector<GpuNeed> each;
  for (const GpuModel& gpu : situation.gpu.gpus)
    each.push_back({{{gpu}, situation.gpu.driver, situation.gpu.cuda}});
  return each;
}

Situation::Id verdict_id(const Key& torch_key, const Situation& situation) {
  Situation::Id id = situation.id();
  id.second.fill_from({.torch = torch_key.torch_series(),
                       .backend = torch_key.backend.shortened(1),
                       .cxx11abi = torch_key.cxx11abi});
  return id;
}

}  // namespace provision
