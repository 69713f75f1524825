#include "prebuilt/torch_supply.h"

#include "resolve/locker.h"

namespace provision {
namespace {

using VerdictKind = TorchSupply::Verdict::Kind;

const Prebuilt* torch_among(const Choice& choice) {
  const auto found = std::ranges::find(choice.builds, "torch", &Prebuilt::name);
  return found == choice.builds.end() ? nullptr : *found;
}

bool has_own_torch(const Situation& situation, const Choice& choice) {
  return situation.row.host_torch || find_named(situation.row.pins, "torch") != nullptr ||
         includes(situation.row.without, "torch") || torch_among(choice) != nullptr;
}

/// Whether torch is any concern of the builds, or of the row.
bool involves_torch(const Choice& choice) {
  return !choice.key.torch.empty() || std::ranges::any_of(choice.builds, [](const Prebuilt* build) {
    return build->links_torch || !build->torch_limits.empty();
  });
}

}  // namespace

Key TorchSupply::key_to_lock(const Situation& situation, const Choice& choice) {
  Key key = situation.declared == nullptr ? choice.key : choice.target;
  if (key.torch.empty() || key.torch_or_higher) key.torch = choice.target.torch;
  key.torch_or_higher = false;
  key.fill_from(choice.target);
  return key;
}

const TorchSupply::Lookup& TorchSupply::look_up(const Situation& situation, const Choice& choice) {
  const Key key = key_to_lock(situation, choice);
  const auto [entry, fresh] = lookups_.try_emplace({situation.name, key});
  Lookup& lookup = entry->second;
  if (!fresh) return lookup;
  lookup.verdict = {VerdictKind::unknown};
  if (main_index_is_down_) return lookup;

  TorchRequest request{.key = key,
                       .specifiers = situation.torch_limits,
                       .filter = {.target = {key.python, key.platform}, .newest_glibc = any_glibc},
                       .any_cuda_minor = situation.declared == nullptr && !pytorch_index_is_down_,
                       .main_index_only = pytorch_index_is_down_};
  for (const GpuModel& gpu : situation.gpu.gpus) {
    if (!situation.has_incidental_gpus()) request.gpus.push_back(gpu.capability);
  }
  if (const IndexRef claimed{project_.manifest.index_of("torch")}; !claimed.is_pytorch())
    request.index = claimed;
  try {
    const TorchBuilds builds = torch_builds(request, services_.index_client, Search::until_best);
    const IndexRef main = request.index.empty() ? IndexRef::pypi() : request.index;
    if (!builds.empty()) {
      lookup = {builds[0]};
    } else if (!pytorch_index_is_down_ && services_.index_client.has_package(main, "torch")) {
      lookup.verdict = {VerdictKind::refused, "no index has that torch"};
    }
  } catch (const PytorchIndexFailure& failure) {
    pytorch_index_is_down_ = true;
    trials_.leave_out_pytorch_index();
    services_.reporter.warn(fmt::format(
        "PyTorch's index cannot be read, so the torches on PyPI come first: {}; name a mirror with "
        "--index pytorch=URL",
        failure.headline()));
    lookups_.erase(entry);
    return look_up(situation, choice);
  } catch (const Error& error) {
    if (error.code() != Code::network) throw;
    main_index_is_down_ = true;
    services_.reporter.warn(
        fmt::format("which torches can be had is not known: {}", error.headline()));
  }
  return lookup;
}

TorchSupply::Verdict TorchSupply::on_index(const Situation& situation, const Choice& choice) {
  // A torch that the row has already is the user's to answer for.
  const bool is_given = !situation.key.torch.empty() && !situation.key.torch_or_higher &&
                        situation.key.torch == situation.row.key.torch;
  if (is_given || has_own_torch(situation, choice) ||
      (!involves_torch(choice) && !choice.builds.empty()))
    return {};
  return look_up(situation, choice).verdict;
}

std::string TorchSupply::version_of(const Situation& situation, const Choice& choice) {
  const auto& build = look_up(situation, choice).build;
  return build ? build->version().str() : "";
}

std::optional<LockedPackage> TorchSupply::package_of(const Situation& situation,
                                                     const Choice& choice) {
  const Prebuilt* chosen = torch_among(choice);
  if (chosen != nullptr && chosen->pin == nullptr) {
    return LockedPackage{.name = "torch",
                         .version = chosen->version.str(),
                         .origin = Origin::at_url(chosen->file.url.str()),
                         .sha256 = chosen->file.sha256};
  }
  if (const Pin* pin = chosen != nullptr ? chosen->pin : find_named(situation.row.pins, "torch")) {
    if (pin->origin.is_index())
      return services_.index_client.lock_entry(services_.index_client.find_pinned(*pin));
    return LockedPackage{.name = "torch",
                         .version = pin->key.torch,
                         .origin = pin->origin,
                         .file = pin->file_name(),
                         .sha256 = pin->sha256,
                         .mirrors = pin->mirrors};
  }
  if (situation.row.host_torch) return std::nullopt;
  const auto& build = look_up(situation, choice).build;
  return build ? std::optional(services_.index_client.lock_entry(build->release)) : std::nullopt;
}

const TorchSupply::Resolution& TorchSupply::resolve(const Situation& situation, const Key& key,
                                                    const Strings& pinned) {
  const auto [entry, fresh] = resolutions_.try_emplace({situation.name, key});
  Resolution& resolution = entry->second;
  if (!fresh) return resolution;
  Row row{.key = key, .requirements = situation.row.requirements, .without = situation.row.without};
  append(row.without, pinned);
  const TrialLocks::Outcome outcome = trials_.lock(row);
  resolution.failure = outcome.failure;
  if (const LockedPackage* torch = find_named(outcome.row.packages, "torch"))
    resolution.torch = Version::of(torch->version).prefix(2);
  return resolution;
}

TorchSupply::Verdict TorchSupply::with_requirements(const Situation& situation,
                                                    const Choice& choice, const Strings& pinned) {
  const auto is_other = [&](const Requirement& requirement) {
    return requirement.name != "torch" && !includes(pinned, requirement.name);
  };
  const bool has_others =
      !project_.editables.empty() || std::ranges::any_of(project_.all_requirements(), is_other);
  const bool stays =
      !situation.row.key.torch_series().empty() && torch_agrees(situation.row.key, choice.target);
  if (!has_others || stays || has_own_torch(situation, choice) ||
      (!involves_torch(choice) && !choice.builds.empty()))
    return {};

  const Key& target = choice.target;
  const Resolution& alone =
      resolve(situation, {.python = target.python, .platform = target.platform}, pinned);
  if (alone.failure) {
    services_.reporter.warn(fmt::format(
        "the other requirements are not taken into account, since they cannot be solved: {}",
        alone.failure->headline()));
    return {};
  }
  const Version series = Version::of(target.torch_series());
  if (alone.torch.empty()) return {};
  // Left to themselves they take the newest torch that they can.
  if (series > alone.torch) {
    return {VerdictKind::refused,
            fmt::format("the other requirements go with torch {} at most", alone.torch.str())};
  }
  const Key torch{
      .torch = series.str(),
      .backend = target.backend.is_cuda() ? target.backend.shortened(1) : target.backend,
      .python = target.python,
      .platform = target.platform};
  const Resolution& beside = resolve(situation, torch, pinned);
  if (!beside.failure) return {};
  return {
      beside.failure->code() == Code::incompatible ? VerdictKind::refused : VerdictKind::unknown,
      fmt::format("the other requirements cannot be met: {}",
                  join(words(beside.failure->what()), " "))};
}

}  // namespace provision
