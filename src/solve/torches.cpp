#include "solve/torches.h"

#include "spec/key_scanner.h"
#include "spec/torch.h"

namespace provision {
namespace {

Strings series_for(const TorchRequest& request, const std::vector<Key>& stated) {
  const Key& key = request.key;
  if (!key.torch.empty() && !key.torch_or_higher) return {key.torch};
  Strings torches = known_torch_series();
  for (const Key& other : stated) {
    if (!other.torch.empty() && !other.is_snapshot())
      add_unique(torches, Version::of(other.torch).prefix(2).str());
  }
  std::erase_if(torches, [&](const std::string& torch) {
    return !torch_agrees({.torch = torch}, key) || includes(request.refused_series, torch) ||
           !torch_is_plausible(Version::of(torch), {}, key.python);
  });
  // A Python that is newer than the table has a torch that is.
  if (torches.empty() && key.torch.empty() && request.refused_series.empty())
    torches.push_back(series_after(known_torch_series().back()));
  std::ranges::sort(torches, std::greater(), Version::of);
  return torches;
}

/// What a requirement such as `torch==2.10.0+cpu`, or the torch that is there, is for.
Backends backends_in_use(const TorchRequest& request) {
  Backends backends{request.present.backend};
  for (const Specifier& range : request.specifiers) {
    if (const auto exact = range.exact()) backends.push_back(key_of_torch(exact->str()).backend);
  }
  std::erase(backends, Backend());
  return backends;
}

/// A build is for one ROCm, down to its patch.
Backends rocms_for(const TorchRequest& request, const std::string& torch,
                   const std::vector<Key>& stated) {
  Backends backends = torch_rocm_variants(Version::of(torch));
  if (!includes(known_torch_series(), Version::of(torch).prefix(2).str())) {
    for (const Key& key : stated) {
      if (key.backend.is_rocm() && torch_agrees(key, {.torch = torch}))
        add_unique(backends, key.backend);
    }
  }
  if (request.present.backend.is_rocm() && torch_agrees(request.present, {.torch = torch}))
    add_unique(backends, request.present.backend);
  return backends;
}

Backends backends_for(const TorchRequest& request, const std::string& torch,
                      const std::vector<Key>& stated) {
  const Backend& wanted = request.key.backend;
  if (wanted == Backend::rocm("") && !request.is_given) return rocms_for(request, torch, stated);
  // Only a declared row holds torch to its CUDA minor. A derived row's is that of some pin.
  const bool is_whole = wanted != wanted.shortened(1);
  if (wanted.excludes_cuda() || (!wanted.empty() && request.is_given) ||
      (is_whole && !request.any_cuda_minor && !request.key.torch.empty()))
    return {wanted};

  Backends backends = torch_cuda_variants(Version::of(torch));
  const bool is_known = !backends.empty();
  for (const Key& key : stated) {
    if (!is_known && key.backend.is_cuda() && torch_agrees(key, {.torch = torch}))
      add_unique(backends, key.backend);
  }
  for (const Backend& backend : backends_in_use(request)) {
    if (backend.excludes_cuda() || torch_agrees(request.present, {.torch = torch}))
      add_unique(backends, backend);
  }
  if (backends.empty()) backends.push_back(wanted);
  const auto refines_wanted = [&](const Backend& backend) { return refines(backend, wanted); };
  if (!request.any_cuda_minor && is_whole) std::erase_if(backends, std::not_fn(refines_wanted));
  std::erase_if(backends, [&](const Backend& backend) { return !request.allows(backend); });
  std::ranges::stable_sort(backends, std::greater(), &Backend::version);
  return backends;
}

bool may_meet(const Key& torch, const Specifier& range) {
  if (const auto exact = range.exact()) {
    const Key asked = key_of_torch(exact->str());
    return torch_agrees(torch, asked) && agree(torch.backend, asked.backend);
  }
  Version version = Version::of(torch.torch);
  if (is_ngc_release(version)) return true;
  if (version.release.size() > 2) return range.allows(version.prefix(3));
  constexpr uint64_t most_patches = 3;
  for (version.release.push_back(0); version.release.back() <= most_patches;
       ++version.release.back()) {
    if (range.allows(version)) return true;
  }
  return false;
}

}  // namespace

std::string series_after(const std::string& torch) {
  const Version version = Version::of(torch);
  return fmt::format("{}.{}", version.part(0), version.part(1) + 1);
}

bool TorchRequest::is_in_range(const Version& version) const {
  const Version named = Version::of(key.torch);
  if (key.torch_or_higher) return version >= named;
  return (named.release.size() >= 3 && version == named) || refines(version.str(), key.torch);
}

bool TorchRequest::serves_gpus(const Version& version, const Backend& backend) const {
  const auto runs_on = [&](const Arch& gpu) {
    return torch_may_run_on(version, backend, key.platform, gpu);
  };
  return std::ranges::all_of(gpus, runs_on) &&
         (one_of_gpus.empty() || std::ranges::any_of(one_of_gpus, runs_on));
}

bool TorchRequest::allows(const Backend& backend) const {
  if (!agree(backend, key.backend)) return false;
  if (!backend.excludes_cuda()) return driver.driver_runs(backend.version());
  const auto agrees = [&](const Backend& used) { return agree(used, backend); };
  return !key.backend.empty() || (gpus.empty() && one_of_gpus.empty() &&
                                  std::ranges::any_of(backends_in_use(*this), agrees));
}

const Specifier* unmet_range(const Key& torch, const std::vector<Specifier>& ranges) {
  for (const Specifier& range : ranges) {
    if (!may_meet(torch, range)) return &range;
  }
  return nullptr;
}

std::vector<Key> possible_torches(const TorchRequest& request, const std::vector<Key>& stated) {
  std::vector<Key> torches;
  for (const std::string& series : series_for(request, stated)) {
    const Version version = Version::of(series);
    for (const Backend& backend : backends_for(request, series, stated)) {
      Key torch = request.key;
      torch.torch = series;
      torch.torch_or_higher = false;
      torch.backend = backend;
      if (!torch.cxx11abi) torch.cxx11abi = torch_cxx11abi(version, backend, torch.platform);
      if ((request.is_given || request.serves_gpus(version, backend)) &&
          unmet_range(torch, request.specifiers) == nullptr)
        torches.push_back(std::move(torch));
    }
  }
  return torches;
}

}  // namespace provision
