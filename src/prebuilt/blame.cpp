#include "prebuilt/blame.h"

#include "prebuilt/build_fit.h"

namespace provision {
namespace {

/// The situation's row with the first build of each package, apart from those of `left_out`.
Row row_with(const Choice& choice, const Situation& situation, const PinFlags& flags_of,
             const Strings& left_out) {
  Row row = situation.row;
  row.problems.clear();
  row.key = TorchSupply::key_to_lock(situation, choice);
  if (choice.key.torch.empty()) row.key.torch.clear();
  std::erase_if(row.pins, [&](const Pin& pin) {
    return std::ranges::count(choice.builds, pin.name, &Prebuilt::name) > 0;
  });
  append(row.without, left_out);
  for (const Prebuilt* build : choice.builds) {
    if (includes(left_out, build->name) || find_named(row.pins, build->name) != nullptr) continue;
    const Pin flags = flags_of(build->name);
    row.pins.push_back(build->pin != nullptr ? *build->pin
                                             : Pin{.name = build->name,
                                                   .origin = Origin::at_url(build->file.url.str()),
                                                   .sha256 = build->file.sha256,
                                                   .key = build->key,
                                                   .deps = flags.deps,
                                                   .overrides = flags.overrides});
  }
  return row;
}

/// Whether another of the builds asks for other versions of this one, and there is such a version.
bool is_in_anothers_way(const Prebuilt& build, const Choice& choice, const Supplies& supplies,
                        const Situation& situation) {
  const auto supply = std::ranges::find_if(
      supplies, [&](const Supply& each) { return each.want->name == build.name; });
  for (const Prebuilt* other : choice.builds) {
    const Requirement* asked = find_named(other->requirements, build.name);
    if (asked == nullptr || asked->specifier.allows(build.full_version)) continue;
    const auto would_do = [&](const Prebuilt* candidate) {
      return asked->specifier.allows(candidate->full_version) &&
             mismatches_here(*candidate, *supply->want, situation).empty() &&
             mismatches_for(*candidate, choice.torch_key, situation, GpuNeed::least(situation))
                 .empty();
    };
    if (std::ranges::any_of(supply->builds, would_do)) return true;
  }
  return false;
}

}  // namespace

std::optional<Blame> find_blame(const Choice& choice, const Situation& situation,
                                const Supplies& supplies, const PinFlags& flags_of,
                                const ProjectLocker& locker) {
  std::vector<Prebuilt*> suspects = choice.builds;
  std::erase_if(suspects, [](const Prebuilt* build) { return build->pin != nullptr; });
  if (suspects.empty()) return std::nullopt;
  const auto lock_without = [&](const Strings& names) {
    return locker.rehearse(row_with(choice, situation, flags_of, names));
  };
  const Either<LockedRow, Error> whole = lock_without({});
  if (whole || !whole.why().is_conflict()) return std::nullopt;
  const Mismatch reason{.part = Part::lock, .wanted = join(words(whole.why().what()), " ")};

  for (Prebuilt* build : suspects) {
    if (is_in_anothers_way(*build, choice, supplies, situation)) return Blame{build, reason};
  }
  // Of two that clash, one that makes demands gives way before one that only meets them.
  std::ranges::stable_partition(suspects, [&](const Prebuilt* build) {
    return std::ranges::none_of(choice.builds, [&](const Prebuilt* other) {
      return find_named(other->requirements, build->name) != nullptr;
    });
  });
  Strings names;
  for (Prebuilt* build : suspects) {
    if (lock_without({build->name})) return Blame{build, reason};
    names.push_back(build->name);
  }
  // Then it may be the torch, which all of them bring along.
  Row bare = row_with(choice, situation, flags_of, names);
  bare.key = situation.row.key;
  bare.key.gpu = {};
  if (!locker.rehearse(bare)) return std::nullopt;
  return Blame{suspects[0], reason};
}

}  // namespace provision
