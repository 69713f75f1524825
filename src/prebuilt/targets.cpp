#include "prebuilt/targets.h"

#include "spec/key_scanner.h"
#include "spec/torch.h"

namespace provision {
namespace {

Strings torches_for(const Situation& situation, const std::vector<Key>& stated) {
  const Key& key = situation.key;
  if (!key.torch.empty() && !key.torch_or_higher) return {key.torch};
  Strings torches = known_torch_series();
  for (const Key& other : stated) {
    if (!other.torch.empty() && !other.is_snapshot())
      add_unique(torches, Version::of(other.torch).prefix(2).str());
  }
  std::erase_if(torches, [&](const std::string& torch) {
    return !torch_agrees({.torch = torch}, key) || includes(situation.refused_torches, torch) ||
           !torch_is_plausible(Version::of(torch), {}, key.python);
  });
  // A Python that is newer than the table has a torch that is.
  if (torches.empty() && key.torch.empty() && situation.refused_torches.empty())
    torches.push_back(series_after(known_torch_series().back()));
  std::ranges::sort(torches, std::greater(), Version::of);
  return torches;
}

/// What a requirement such as `torch==2.10.0+cpu`, or the torch that is there, is for.
Backends backends_in_use(const Situation& situation) {
  Backends backends{situation.present.backend};
  for (const Specifier& limit : situation.torch_limits) {
    if (const auto exact = limit.exact()) backends.push_back(key_of_torch(exact->str()).backend);
  }
  std::erase(backends, Backend());
  return backends;
}

Backends backends_for(const Situation& situation, const std::string& torch,
                      const std::vector<Key>& stated) {
  const Backend& wanted = situation.key.backend;
  // Only a declared row holds torch to its CUDA minor. A derived row's is that of some pin.
  const bool is_whole = wanted != wanted.shortened(1);
  const bool is_given =
      situation.row.host_torch || find_named(situation.row.pins, "torch") != nullptr;
  if (wanted.excludes_cuda() || (!wanted.empty() && is_given) ||
      (is_whole && situation.declared != nullptr && !situation.key.torch.empty()))
    return {wanted};

  Backends backends = torch_cuda_variants(Version::of(torch));
  const bool is_known = !backends.empty();
  for (const Key& key : stated) {
    if (!is_known && key.backend.is_cuda() && torch_agrees(key, {.torch = torch}))
      add_unique(backends, key.backend);
  }
  for (const Backend& backend : backends_in_use(situation)) {
    if (backend.excludes_cuda() || torch_agrees(situation.present, {.torch = torch}))
      add_unique(backends, backend);
  }
  if (backends.empty()) backends.push_back(wanted);
  const auto refines_wanted = [&](const Backend& backend) { return refines(backend, wanted); };
  if (situation.declared != nullptr && is_whole)
    std::erase_if(backends, std::not_fn(refines_wanted));
  std::erase_if(backends,
                [&](const Backend& backend) { return !allows_backend(situation, backend); });
  std::ranges::stable_sort(backends, std::greater(), &Backend::version);
  return backends;
}

bool torch_serves_gpus(const Key& target, const Situation& situation) {
  // An image's torch, or a pinned one, need not be an official build.
  if (situation.gpu.gpus.empty() || situation.row.host_torch ||
      find_named(situation.row.pins, "torch") != nullptr)
    return true;
  const auto runs = [&](const GpuModel& gpu) {
    return torch_may_run_on(Version::of(target.torch), target.backend, target.platform,
                            gpu.capability);
  };
  return situation.has_incidental_gpus() ? std::ranges::any_of(situation.gpu.gpus, runs)
                                         : std::ranges::all_of(situation.gpu.gpus, runs);
}

bool may_meet(const Key& target, const Specifier& limit) {
  if (const auto exact = limit.exact()) {
    const Key asked = key_of_torch(exact->str());
    return torch_agrees(target, asked) && agree(target.backend, asked.backend);
  }
  Version version = Version::of(target.torch);
  if (is_ngc_release(version)) return true;
  if (version.release.size() > 2) return limit.allows(version.prefix(3));
  constexpr uint64_t most_patches = 3;
  for (version.release.push_back(0); version.release.back() <= most_patches;
       ++version.release.back()) {
    if (limit.allows(version)) return true;
  }
  return false;
}

}  // namespace

std::string series_after(const std::string& torch) {
  const Version version = Version::of(torch);
  return fmt::format("{}.{}", version.part(0), version.part(1) + 1);
}

bool allows_backend(const Situation& situation, const Backend& backend) {
  if (!agree(backend, situation.key.backend)) return false;
  if (backend.excludes_cuda()) {
    return !situation.key.backend.empty() ||
           (situation.gpu.gpus.empty() &&
            std::ranges::any_of(backends_in_use(situation),
                                [&](const Backend& used) { return agree(used, backend); }));
  }
  // A driver runs every release of its CUDA major.
  return situation.gpu.cuda.empty() ||
         backend.version().part(0) <= Version::of(situation.gpu.cuda).part(0);
}

std::string unmet_torch_limit(const Key& target, const std::vector<Specifier>& limits) {
  for (const Specifier& limit : limits) {
    if (!may_meet(target, limit)) return "torch" + limit.str();
  }
  return "";
}

std::vector<Key> targets_of(const Situation& situation, const std::vector<Key>& stated) {
  std::vector<Key> targets;
  for (const std::string& torch : torches_for(situation, stated)) {
    for (const Backend& backend : backends_for(situation, torch, stated)) {
      Key target = situation.key;
      target.torch = torch;
      target.torch_or_higher = false;
      target.backend = backend;
      if (!target.cxx11abi)
        target.cxx11abi = torch_cxx11abi(Version::of(torch), backend, target.platform);
      if (torch_serves_gpus(target, situation) &&
          unmet_torch_limit(target, situation.torch_limits).empty())
        targets.push_back(std::move(target));
    }
  }
  return targets;
}

}  // namespace provision
