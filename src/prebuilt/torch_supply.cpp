#include "prebuilt/torch_supply.h"

namespace provision {
namespace {

using VerdictKind = TorchSupply::Verdict::Kind;

Mismatch of_search(Part part, std::string wanted = "") {
  return {Mismatch::Of::search, part, std::move(wanted)};
}

const Prebuilt* torch_among(const Choice& choice) {
  const auto found = std::ranges::find(choice.builds, "torch", &Prebuilt::name);
  return found == choice.builds.end() ? nullptr : *found;
}

/// Whether the builds, or the row, need a torch from an index.
bool needs_torch(const Situation& situation, const Choice& choice) {
  const auto uses_torch = [](const Prebuilt* build) {
    return build->links_torch || !build->torch_ranges.empty();
  };
  if (situation.torch_request().is_given || includes(situation.row.without, "torch") ||
      torch_among(choice) != nullptr)
    return false;
  return !choice.key.torch.empty() || choice.builds.empty() ||
         std::ranges::any_of(choice.builds, uses_torch);
}

}  // namespace

Key TorchSupply::key_to_lock(const Situation& situation, const Choice& choice) {
  Key key = situation.declared == nullptr ? choice.key : choice.torch_key;
  if (key.torch.empty() || key.torch_or_higher) key.torch = choice.torch_key.torch;
  key.torch_or_higher = false;
  key.fill_from(choice.torch_key);
  return key;
}

TorchSupply::Lookup TorchSupply::ask_indexes(const Situation& situation, const Key& key) const {
  const bool is_down = index_client_.pytorch_failure().has_value();
  TorchRequest request = situation.torch_request();
  request.key = key;
  // That index may well have the very minor.
  if (is_down) request.any_cuda_minor = false;
  const TorchBuilds builds = published_torches(request, index_client_, Search::until_best);
  if (!builds.empty()) return {builds[0]};
  const IndexRef claimed = locker_.project().manifest.index_for("torch");
  if (is_down ||
      !index_client_.has_package(claimed.is_pytorch() ? IndexRef::pypi() : claimed, "torch"))
    return {.verdict = {VerdictKind::unknown}};
  return {.verdict = {VerdictKind::refused, of_search(Part::not_on_index)}};
}

const TorchSupply::Lookup& TorchSupply::look_up(const Situation& situation, const Choice& choice) {
  const Key key = key_to_lock(situation, choice);
  const auto [entry, fresh] =
      lookups_.try_emplace({situation.id(), key}, Lookup{.verdict = {VerdictKind::unknown}});
  Lookup& lookup = entry->second;
  if (!fresh || main_index_is_down_) return lookup;
  const auto ask = [&] { lookup = ask_indexes(situation, key); };
  try {
    if (!index_client_.survives_pytorch_index(ask)) ask();
  } catch (const Error& error) {
    if (error.code() != Code::network) throw;
    main_index_is_down_ = true;
    reporter_.warn(fmt::format("which torches can be had is not known: {}", error.headline()));
  }
  if (const auto failure = index_client_.pytorch_failure()) {
    reporter_.warn(fmt::format(
        "PyTorch's index cannot be read, so the torches on PyPI come first: {}; name a mirror with "
        "--index pytorch=URL",
        failure->headline()));
  }
  return lookup;
}

TorchSupply::Verdict TorchSupply::on_index(const Situation& situation, const Choice& choice) {
  // A torch that the row has already is the user's to answer for.
  const bool is_given = !situation.key.torch.empty() && !situation.key.torch_or_higher &&
                        situation.key.torch == situation.row.key.torch;
  if (is_given || !needs_torch(situation, choice)) return {};
  return look_up(situation, choice).verdict;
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
    if (pin->origin.is_index()) return index_client_.lock_entry(index_client_.find_pinned(*pin));
    return LockedPackage{.name = "torch",
                         .version = pin->key.torch,
                         .origin = pin->origin,
                         .file = pin->file_name(),
                         .sha256 = pin->sha256,
                         .mirrors = pin->mirrors};
  }
  if (situation.row.host_torch) return std::nullopt;
  const auto& build = build_of(situation, choice);
  return build ? std::optional(index_client_.lock_entry(build->release)) : std::nullopt;
}

const TorchSupply::Rehearsed& TorchSupply::rehearse(const Situation& situation, const Key& key,
                                                    const Strings& pinned) {
  const std::pair id{situation.id(), key};
  if (const auto known = rehearsals_.find(id); known != rehearsals_.end()) return known->second;
  Row row{.key = key, .requirements = situation.row.requirements, .without = situation.row.without};
  append(row.without, pinned);
  // With no torch stated, the question is how far they could go, whatever is locked.
  const auto locked = locker_.rehearse(row, {.upgrade_all = key.torch.empty()});
  if (!locked) return rehearsals_.emplace(id, locked.why()).first->second;
  const LockedPackage* torch = find_named(locked->packages, "torch");
  const Version series = torch == nullptr ? Version() : Version::of(torch->version).prefix(2);
  return rehearsals_.emplace(id, series).first->second;
}

TorchSupply::Verdict TorchSupply::with_requirements(const Situation& situation,
                                                    const Choice& choice, const Strings& pinned) {
  const auto is_other = [&](const Requirement& requirement) {
    return requirement.name != "torch" && !includes(pinned, requirement.name);
  };
  const bool has_others = !locker_.project().editables.empty() ||
                          std::ranges::any_of(locker_.project().all_requirements(), is_other);
  const bool stays = !situation.row.key.torch_series().empty() &&
                     torch_agrees(situation.row.key, choice.torch_key);
  if (!has_others || stays || !needs_torch(situation, choice)) return {};

  const Key& torch_key = choice.torch_key;
  const Rehearsed& alone =
      rehearse(situation, {.python = torch_key.python, .platform = torch_key.platform}, pinned);
  if (!alone) {
    reporter_.warn(fmt::format(
        "the other requirements are not taken into account, since they cannot be solved: {}",
        alone.why().headline()));
    return {};
  }
  const Version series = Version::of(torch_key.torch_series());
  if (alone->empty()) return {};
  // Left to themselves they take the newest torch that they can.
  if (series > *alone) {
    return {VerdictKind::refused, of_search(Part::held_back, alone->str())};
  }
  const Key torch{
      .torch = series.str(),
      .backend = torch_key.backend.is_cuda() ? torch_key.backend.shortened(1) : torch_key.backend,
      .python = torch_key.python,
      .platform = torch_key.platform};
  const Rehearsed& beside = rehearse(situation, torch, pinned);
  if (beside) return {};
  return {beside.why().is_conflict() ? VerdictKind::refused : VerdictKind::unknown,
          of_search(Part::lock, join(words(beside.why().what()), " "))};
}

}  // namespace provision
