#include "solve/offers.h"

#include "spec/packages.h"
#include "spec/rocm.h"
#include "spec/torch.h"

namespace provision {
namespace {

bool is_of_series(const TorchBuild& torch, const Specifier& series) {
  return torch.version().empty() || series.allows(torch.version().prefix(2));
}

bool is_within(const TorchBuild& torch, const Limit& limit) {
  if (limit.requirement) return limit.requirement->specifier.allows(torch.version());
  return torch.backend.empty() || refines(torch.backend, Backend::cuda(limit.cuda));
}

std::optional<Version> exact_torch_in(const Metadata& metadata) {
  for (const Requirement& requirement : metadata.requirements) {
    if (requirement.name == "torch" && requirement.specifier.exact())
      return requirement.specifier.exact();
  }
  return std::nullopt;
}

/// Removes the releases for which `why` gives a reason.
void pass_over(std::vector<Release>& releases, Mismatches* passed,
               const std::function<std::optional<Mismatch>(const Release&)>& why) {
  std::erase_if(releases, [&](const Release& release) {
    const std::optional<Mismatch> mismatch = why(release);
    if (mismatch && passed != nullptr) passed->push_back(*mismatch);
    return mismatch.has_value();
  });
}

/// The newest is first.
void keep_one_of_each_version(std::vector<Release>& releases,
                              const std::function<Version(const Release&)>& version_of) {
  std::ranges::stable_sort(releases, std::greater(), version_of);
  const auto same = [&](const Release& a, const Release& b) {
    return version_of(a) == version_of(b);
  };
  releases.erase(std::unique(releases.begin(), releases.end(), same), releases.end());
}

}  // namespace

bool Offers::is_beside_torch(const std::string& name) const {
  const IndexRef claimed = index_client_.claim_on(name);
  return claimed.is_pytorch() || (claimed.empty() && is_torch_companion(name));
}

/// Where the build of a package that goes with this torch is.
IndexRef Offers::home_of(const std::string& name, const TorchBuild& torch) const {
  if (torch.release.index.is_pytorch()) return torch.release.index;
  const bool claimed = index_client_.claim_on(name).is_pytorch();
  return claimed && !torch.backend.empty() ? IndexRef::pytorch(torch.backend) : IndexRef::pypi();
}

/// PyPI has only placeholders of these, and whoever took such a name there would have no say.
std::vector<IndexRef> Offers::homes_of_rocm() const {
  const IndexRef torchs = index_client_.claim_on("torch");
  if (!torchs.empty() && !torchs.is_pytorch()) return {torchs};
  // AMD's own index may stand in PyPI's place.
  const auto is_from_main_index = [](const TorchBuild& torch) {
    return torch.backend.is_rocm() && !torch.release.version.local.empty() &&
           torch.release.index == IndexRef::pypi();
  };
  const auto is_pytorchs = [](const TorchBuild& torch) {
    return torch.backend.is_rocm() && torch.release.index.is_pytorch();
  };
  std::vector<IndexRef> indexes;
  if (std::ranges::any_of(torches_.builds.get(), is_from_main_index)) {
    indexes.push_back(IndexRef::pypi());
    if (std::ranges::none_of(torches_.builds.get(), is_pytorchs)) return indexes;
  }
  {
    const std::lock_guard guard(mutex_);
    for (const auto& [name, folders] : folders_) {
      if (is_rocm_package(name)) indexes.insert(indexes.end(), folders.begin(), folders.end());
    }
  }
  for (const Backend& variant : those(torch_rocm_variants(), has_rocm_packages))
    indexes.push_back(IndexRef::pytorch(variant));
  sort_unique(indexes);
  return indexes;
}

std::vector<IndexRef> Offers::indexes_for(const std::string& name) const {
  const IndexRef claimed = index_client_.claim_on(name);
  if (!claimed.empty() && !claimed.is_pytorch()) return {claimed};
  std::vector<IndexRef> indexes;
  const bool triton = is_triton(name) && !(torches_.open && rules_.backend.empty());
  if (is_beside_torch(name) || triton) {
    for (const TorchBuild& torch : torches_.builds.get()) add_unique(indexes, home_of(name, torch));
    if (triton || indexes.empty()) add_unique(indexes, IndexRef::pypi());
    return indexes;
  }
  if (is_rocm_package(name)) return homes_of_rocm();
  indexes.push_back(IndexRef::pypi());
  const std::lock_guard guard(mutex_);
  if (const auto found = folders_.find(name); found != folders_.end())
    indexes.insert(indexes.end(), found->second.rbegin(), found->second.rend());
  return indexes;
}

bool Offers::is_provisional(const std::string& name) const {
  if (!torches_.open) return false;
  if (name == "torch") return true;
  return (is_beside_torch(name) || is_triton(name)) &&
         std::ranges::any_of(indexes_for(name), &IndexRef::is_pytorch);
}

ReleaseFilter Offers::filter_for(const std::string& name) const {
  ReleaseFilter filter = rules_.filter;
  if (const auto root = rules_.exact_roots.find(name); root != rules_.exact_roots.end())
    filter.any_form = root->second;
  return filter;
}

std::vector<Release> Offers::find(const std::string& name, Mismatches* passed) {
  std::vector<Release> all;
  if (is_stand_in(name)) return all;
  if (name == "torch" && torches_.open) {
    for (const TorchBuild& torch : torches_.builds.get()) all.push_back(torch.release);
  } else {
    // The first index that has a package is its only source, once the row's torch is settled.
    for (const IndexRef& index : indexes_for(name)) {
      // Each of ROCm's versions is in a folder of its own.
      if (all.empty() || is_provisional(name) || is_rocm_package(name))
        append(all, index_client_.releases(index, name, filter_for(name), passed));
    }
    if (is_rocm_package(name)) keep_one_of_each_version(all, &Release::version);
    keep_for_our_torches(all, passed);
    keep_for_our_cuda(all, passed);
    keep_wanted_forms(all, passed);
  }
  if (!is_provisional(name)) return all;

  if (name != "torch") was_provisional_ = true;
  keep_one_of_each_version(all,
                           [](const Release& release) { return release.version.without_local(); });
  return all;
}

void Offers::keep_for_our_torches(std::vector<Release>& releases, Mismatches* passed) const {
  const auto other_series = [&](const Release& release) -> std::optional<Mismatch> {
    const auto series = torch_series_for(release.name, release.version);
    if (!series) return std::nullopt;
    Strings versions;
    for (const TorchBuild& torch : torches_.builds.get()) {
      if (is_of_series(torch, *series)) return std::nullopt;
      versions.push_back(torch.version().str());
    }
    return release.mismatch(Part::torch, series->str(), join_some(versions, 2));
  };
  // Where the table rules out every version, one may still state that it is for this torch.
  std::vector<Release> paired = releases;
  pass_over(paired, passed, other_series);
  if (!paired.empty() || passed != nullptr) releases = std::move(paired);

  pass_over(releases, passed, [&](const Release& release) -> std::optional<Mismatch> {
    for (const Limit& limit : rules_.limits) {
      if (!limit.requirement || !bears_on_torch(limit, release)) continue;
      const auto suits = [&](const TorchBuild& torch) { return is_within(torch, limit); };
      if (std::ranges::none_of(torches_.builds.get(), suits))
        return release.mismatch(Part::binaries, limit.reason);
    }
    return std::nullopt;
  });
}

/// Once the row's CUDA is settled, a limit on that has no say in its torch.
bool Offers::bears_on_torch(const Limit& limit, const Release& release) const {
  return limit.sha256 == release.file.sha256 && limit.is_about_torch() &&
         (limit.requirement || rules_.cuda.major.empty());
}

void Offers::keep_for_our_cuda(std::vector<Release>& releases, Mismatches* passed) const {
  const Backend& ours = rules_.cuda.major;
  if (ours.empty()) return;
  pass_over(releases, passed, [&](const Release& release) -> std::optional<Mismatch> {
    for (const Limit& limit : rules_.limits) {
      if (limit.sha256 == release.file.sha256 && !limit.cuda.empty() && limit.cuda != ours.str())
        return release.mismatch(Part::binaries, limit.reason);
    }
    const Backend own = cuda_of_release(release.name, release.version);
    const bool is_in_the_way =
        own.version() > ours.version() || (own != ours && is_same_for_each_cuda(release.name));
    if (!rules_.cuda.is_strict || !is_in_the_way) return std::nullopt;
    return release.mismatch(Part::backend, own.describe(), ours.describe());
  });
}

/// A GPU package shows its CUDA by NVIDIA's packages that it requires, if only for an extra.
void Offers::require_our_cuda(const Release& release, Metadata& metadata) {
  const Backend& ours = rules_.cuda.major;
  const bool is_named_for_one = !cuda_major_in_name(release.name).empty();
  if (ours.empty() || is_named_for_one ||
      (!is_gpu_package(release.name) && !includes(rules_.cuda.flavoured, release.name)))
    return;
  const Backends majors = cuda_majors_in(metadata.requirements);
  if (majors.empty() || includes(majors, ours)) return;
  metadata.requirements.push_back({another_cuda});
  const std::lock_guard guard(mutex_);
  for_other_cudas_.push_back(
      release.mismatch(Part::backend, majors.back().describe(), ours.describe()));
}

void Offers::keep_wanted_forms(std::vector<Release>& releases, Mismatches* passed) const {
  const auto is_asked_for = [&](const Release& release) {
    return filter_for(release.name).any_form == release.version;
  };
  pass_over(releases, passed, [&](const Release& release) -> std::optional<Mismatch> {
    if (!is_placeholder(release.name, release.version) || is_asked_for(release))
      return std::nullopt;
    return release.mismatch(Part::placeholder);
  });
  // With only sdists on offer, trying one gives the better error.
  const bool has_wheels = !std::ranges::all_of(releases, &Release::sdist);
  const auto is_wanted = [&](const Release& sdist) {
    const std::string major = cuda_major_in_name(sdist.name);
    // Beside wheels, one that is named for a CUDA is a stub, whose build fetches a wheel.
    if (has_wheels && (rules_.no_build || (!major.empty() && !is_asked_for(sdist)))) return false;
    const bool is_flavour = !rules_.cuda.flavoured.empty() && major == rules_.cuda.major.str();
    return !rules_.known_sdists || includes(*rules_.known_sdists, sdist.file.name) ||
           (is_flavour && !major.empty());
  };
  pass_over(releases, passed, [&](const Release& release) -> std::optional<Mismatch> {
    if (release.sdist && !is_wanted(release)) return release.mismatch(Part::sdist);
    return std::nullopt;
  });
}

const std::vector<Release>& Offers::releases(const std::string& name) {
  {
    const std::lock_guard guard(mutex_);
    if (const auto found = known_.find(name); found != known_.end()) return found->second;
  }
  std::vector<Release> found = find(name, nullptr);
  const std::lock_guard guard(mutex_);
  return known_.try_emplace(name, std::move(found)).first->second;
}

Strings Offers::names() const {
  const std::lock_guard guard(mutex_);
  return each_of(std::views::keys(known_), std::identity());
}

void Offers::follow(const Release& release, const Metadata& metadata) {
  if (!release.index.is_pytorch()) return;
  const std::lock_guard guard(mutex_);
  for (const Requirement& requirement : metadata.requirements)
    folders_[requirement.name].insert(release.index);
}

bool Offers::has_version(const IndexRef& index, const Release& release) const {
  if (index == release.index) return true;
  return std::ranges::any_of(
      index_client_.releases(index, release.name, rules_.filter), [&](const Release& other) {
        return other.version.without_local() == release.version.without_local();
      });
}

Backend Offers::presumed_backend(const Release& release, const Metadata& metadata) const {
  const auto torch = exact_torch_in(metadata);
  if (!rules_.presumes_cuda || !rules_.backend.is_cuda() || !torch || !release.native ||
      release.index != IndexRef::pypi() || is_beside_torch(release.name))
    return {};
  const Backend backend = backend_on_pypi(*torch, rules_.filter.runtime, index_client_);
  return backend.is_cuda() ? backend.shortened(1) : Backend();
}

/// The requirements that leave only the torches which pass the test.
Requirements Offers::torch_that(const TorchTest& suits) const {
  std::map<Version, bool> verdicts;
  for (const TorchBuild& torch : torches_.builds.get()) verdicts[torch.version()] = suits(torch);
  std::vector<Version> allowed;
  for (const auto& [version, passes] : verdicts) {
    if (passes) allowed.push_back(version);
  }
  if (verdicts.empty()) return {};
  if (allowed.empty()) return {{another_torch}};

  Strings clauses;
  if (allowed.front() != verdicts.begin()->first) clauses.push_back(">=" + allowed.front().str());
  if (allowed.back() != verdicts.rbegin()->first) clauses.push_back("<=" + allowed.back().str());
  for (const auto& [version, passes] : verdicts) {
    if (!passes && version > allowed.front() && version < allowed.back())
      clauses.push_back("!=" + version.str());
  }
  return {
      {.name = "torch", .specifier = Specifier::parse(join(clauses, ",")).value_or(Specifier{})}};
}

void Offers::complete(const Release& release, Metadata& metadata) {
  follow(release, metadata);
  if (release.name == "torch") return;
  append(metadata.requirements, added_by(rules_.limits, {release.name, release.version.str()}));
  require_our_cuda(release, metadata);
  std::vector<TorchTest> tests;
  if (const auto series = torch_series_for(release.name, release.version);
      series && !exact_torch_in(metadata))
    tests.emplace_back([=](const TorchBuild& torch) { return is_of_series(torch, *series); });
  if (torches_.open && is_beside_torch(release.name)) {
    tests.emplace_back([&](const TorchBuild& torch) {
      return has_version(home_of(release.name, torch), release);
    });
  }

  if (const Backend presumed = presumed_backend(release, metadata);
      !presumed.empty() && !agree(presumed, rules_.backend)) {
    tests.emplace_back([](const TorchBuild& /*torch*/) { return false; });
    const std::lock_guard guard(mutex_);
    presumed_.push_back(
        release.mismatch(Part::backend, presumed.describe(), rules_.backend.describe()));
  }

  const bool requires_torch = find_named(metadata.requirements, "torch") != nullptr;
  for (const Limit& limit : rules_.limits) {
    if (bears_on_torch(limit, release) && (limit.requirement || requires_torch))
      tests.emplace_back([&](const TorchBuild& torch) { return is_within(torch, limit); });
  }
  if (tests.empty()) return;
  append(metadata.requirements, torch_that([&](const TorchBuild& torch) {
           return std::ranges::all_of(tests, [&](const TorchTest& test) { return test(torch); });
         }));
}

Mismatches Offers::passed_over(const std::string& name) {
  Mismatches passed;
  for (const Release& release : find(name, &passed)) {
    if (release.file.yanked) passed.push_back(release.mismatch(Part::yanked));
  }
  const std::lock_guard guard(mutex_);
  for (const Mismatches* files : {&presumed_, &for_other_cudas_})
    append(passed, those(*files, [&](const Mismatch& file) { return file.package == name; }));
  return passed;
}

}  // namespace provision
