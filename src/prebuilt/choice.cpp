#include "prebuilt/choice.h"

#include "prebuilt/build_fit.h"
#include "rows/key_branching.h"
#include "solve/torches.h"
#include "spec/torch.h"

namespace provision {
namespace {

bool is_teams(const Prebuilt& build) {
  return build.source != nullptr && build.source->in_manifest;
}

/// Greater is better, and an earlier field counts for more.
struct PrebuiltRank {
  bool promising = false;
  bool stays_pinned = false;
  bool chosen = false;
  /// Zero for the catalogue's, and more for each of the manifest's sources towards the first.
  size_t teams = 0;
  bool is_final = false;
  Version upgraded_version;
  bool pinned = false;
  int64_t trust = 0;
  Version version;
  Closeness closeness;
  Version abi3_python;
  /// A manylinux wheel says which glibc it needs.
  bool states_glibc = false;

  auto operator<=>(const PrebuiltRank&) const = default;
};

PrebuiltRank rank_of(const Prebuilt& build, Key torch_key, const GpuHost& gpus,
                     const Situation& situation, Preference preference) {
  for (const GpuModel& gpu : gpus.gpus) torch_key.gpu.native.push_back(gpu.arch);
  const size_t precedence = build.source == nullptr ? 0 : build.source->precedence;
  const bool pinned = build.pin != nullptr;
  // What a build is for counts as its address states it, or reading one would promote it.
  Key key = build.stated;
  key.cxx11abi.reset();
  return {.promising = !build.doubted_for.contains(situation.id()),
          .stays_pinned = pinned && preference == Preference::trust,
          .chosen = build.chosen,
          .teams = is_teams(build) ? SIZE_MAX - precedence : 0,
          .is_final = !build.version.is_prerelease(),
          .upgraded_version = preference == Preference::version ? build.version : Version{},
          .pinned = pinned,
          .trust = -static_cast<int64_t>(precedence),
          .version = build.version,
          .closeness = Closeness::of(key, torch_key),
          .abi3_python = build.tags.abi3_python().number(),
          .states_glibc = !build.tags.glibc().empty()};
}

/// The builds of one package that some torch could use, by the series of torch that they state.
class Shelf {
 public:
  Shelf(const Supply& supply, const Situation& situation) : situation_(situation) {
    std::vector<Prebuilt*> stating;
    for (Prebuilt* build : supply.builds) {
      if (!mismatches_here(*build, *supply.want, situation).empty()) continue;
      const std::string series = build->key.torch_series();
      by_series_[series].push_back(build);
      if (!series.empty() && !build->key.is_snapshot()) stating.push_back(build);
    }
    for (const Prebuilt* build : by_series_[""]) note_ceiling(*build, stating);
  }

  /// Best first.
  std::vector<Prebuilt*> fitting(const Key& torch_key, const GpuNeed& gpus,
                                 Preference preference) const {
    std::vector<std::pair<PrebuiltRank, Prebuilt*>> ranked;
    for (const std::string& series : {torch_key.torch_series(), std::string()}) {
      const auto found = by_series_.find(series);
      if (found == by_series_.end()) continue;
      for (Prebuilt* build : found->second) {
        if (is_below_ceiling(*build, torch_key) &&
            mismatches_for(*build, torch_key, situation_, gpus).empty())
          ranked.emplace_back(rank_of(*build, torch_key, gpus.host, situation_, preference), build);
      }
    }
    std::ranges::stable_sort(ranked,
                             [](const auto& a, const auto& b) { return a.first > b.first; });
    return each_of(std::views::values(ranked), std::identity());
  }

 private:
  /// A build that names no torch is not for a newer one than its source's later versions are.
  void note_ceiling(const Prebuilt& build, const std::vector<Prebuilt*>& stating) {
    if (build.key.torch_or_higher || build.pin != nullptr) return;
    for (const Prebuilt* other : stating) {
      if (other->source != build.source || other->version <= build.version) continue;
      Version& ceiling = ceilings_[&build];
      ceiling = std::max(ceiling, Version::of(other->key.torch_series()));
    }
  }

  bool is_below_ceiling(const Prebuilt& build, const Key& torch_key) const {
    const auto found = ceilings_.find(&build);
    return found == ceilings_.end() || Version::of(torch_key.torch_series()) <= found->second;
  }

  const Situation& situation_;
  std::map<std::string, std::vector<Prebuilt*>> by_series_;
  std::map<const Prebuilt*, Version> ceilings_;
};

/// With no GPU named, a publisher's builds for each GPU all count.
std::vector<Prebuilt*> with_gpu_siblings(const std::vector<Prebuilt*>& fitting) {
  std::vector<Prebuilt*> taken{fitting[0]};
  const Prebuilt& best = *fitting[0];
  std::set<GpuCode> seen{best.key.gpu};
  for (Prebuilt* other : fitting) {
    const bool is_sibling = other->source == best.source && other->version == best.version &&
                            other->key.backend == best.key.backend;
    if (is_sibling && other->names_gpu() && best.names_gpu() && seen.insert(other->key.gpu).second)
      taken.push_back(other);
  }
  return taken;
}

/// None if some GPU has no build.
std::vector<Prebuilt*> take_builds(const Shelf& shelf, const Key& torch_key,
                                   const Situation& situation, Preference preference) {
  const std::vector<Prebuilt*> for_all =
      shelf.fitting(torch_key, GpuNeed::whole(situation, torch_key), preference);
  if (!for_all.empty())
    return situation.gpu.gpus.empty() ? with_gpu_siblings(for_all) : std::vector{for_all[0]};
  if (situation.gpu_rule != GpuRule::each || situation.gpu.gpus.size() < 2) return {};

  std::vector<Prebuilt*> taken;
  for (const GpuNeed& gpus : GpuNeed::parts(situation, torch_key)) {
    const std::vector<Prebuilt*> fitting = shelf.fitting(torch_key, gpus, preference);
    if (fitting.empty()) return {};
    if (std::ranges::find_first_of(fitting, taken) == fitting.end()) taken.push_back(fitting[0]);
  }
  return taken;
}

Key key_stated_by(const std::vector<Prebuilt*>& builds, const Key& torch_key,
                  const Situation& situation) {
  Key key = situation.key;
  for (const Prebuilt* build : builds) {
    refine_torch(key, build->key);
    refine_backend(key, build->key);
    refine_abi(key, build->key);
    if (build->is_vague()) refine_torch(key, {.torch = torch_key.torch});
    // Builds for two minors give a row for each, and the newer is taken.
    if (situation.key.backend.shortened(1) == situation.key.backend &&
        build->key.backend.version() > key.backend.version())
      key.backend = build->key.backend;
  }
  return key;
}

/// Greater is better, and an earlier field counts for more.
struct ChoiceRank {
  bool promising = false;
  ptrdiff_t stay_pinned = 0;
  ptrdiff_t teams = 0;
  bool all_final = false;
  bool torch_is_named = false;
  bool torch_is_present = false;
  /// Where no build says anything of torch, their own versions count in its place.
  Version torch;
  std::vector<Version> versions;
  bool usual_major = false;
  uint64_t cuda_major = 0;
  /// No build was made with another CUDA minor than the torch's.
  bool one_cuda = false;
  bool usual_backend = false;
  /// The driver supports the minor in full, and not only as one of its major.
  bool within_driver = false;
  Version cuda;
  bool on_pypi = false;

  auto operator<=>(const ChoiceRank&) const = default;
};

ChoiceRank rank_of(const Choice& choice, const Situation& situation, Preference preference) {
  const Key& torch_key = choice.torch_key;
  const Key& present = situation.present;
  const auto all = [&](const auto& holds) { return std::ranges::all_of(choice.builds, holds); };
  const auto packages_where = [&](const auto& holds) {
    std::set<std::string> names;
    for (const Prebuilt* build : choice.builds) {
      if (holds(*build)) names.insert(build->name);
    }
    return std::ssize(names);
  };
  const bool is_present = !present.torch.empty() && torch_agrees(present, torch_key) &&
                          agree(present.backend, torch_key.backend);
  const Backend& usual = is_present ? present.backend : situation.usual_backend;
  const Version cuda = choice.key.backend.version();
  const bool bears_on_torch = !choice.key.torch.empty() || !all([](const Prebuilt* build) {
    return build->torch_ranges.empty();
  });
  std::vector<Version> versions;
  for (const Prebuilt* build : choice.builds) {
    if (!bears_on_torch) versions.push_back(build->version);
  }
  return {.promising = all(
              [&](const Prebuilt* build) { return !build->doubted_for.contains(situation.id()); }),
          .stay_pinned = packages_where([&](const Prebuilt& build) {
            return build.pin != nullptr && preference == Preference::trust;
          }),
          .teams = packages_where(is_teams),
          .all_final = all([](const Prebuilt* build) { return !build->version.is_prerelease(); }),
          .torch_is_named =
              bears_on_torch && all([](const Prebuilt* build) { return !build->is_vague(); }),
          .torch_is_present = is_present,
          .torch = bears_on_torch ? Version::of(torch_key.torch) : Version{},
          .versions = std::move(versions),
          .usual_major = !usual.empty() && agree(usual, torch_key.backend),
          .cuda_major = choice.key.backend.is_cuda() ? cuda.part(0) : 0,
          .one_cuda = all([&](const Prebuilt* build) {
            return refines(torch_key.backend, build->key.backend);
          }),
          .usual_backend = usual == torch_key.backend,
          .within_driver = situation.gpu.cuda.empty() || cuda <= Version::of(situation.gpu.cuda),
          .cuda = cuda,
          .on_pypi = pypi_torch_variant(Version::of(torch_key.torch)) == torch_key.backend};
}

std::vector<Shelf> shelves_of(const Supplies& supplies, const Situation& situation) {
  std::vector<Shelf> shelves;
  for (const Supply& supply : supplies) shelves.emplace_back(supply, situation);
  return shelves;
}

/// With no GPU named, there must still be one on which every package has a build.
bool share_a_gpu(const std::vector<Prebuilt*>& builds, const Situation& situation) {
  GpuCode all;
  for (const Prebuilt* build : builds) all.merge(build->key.gpu);
  std::vector<GpuModel> gpus = situation.gpu.gpus;
  if (gpus.empty()) {
    for (const Arch& arch : all.native) gpus.push_back({"", arch.processor()});
  }
  const auto is_shared = [&](const GpuModel& gpu) {
    return std::ranges::all_of(builds, [&](const Prebuilt* one) {
      return std::ranges::any_of(builds, [&](const Prebuilt* build) {
        return build->name == one->name &&
               (build->key.gpu.empty() || build->key.gpu.runs_on(gpu.arch));
      });
    });
  };
  return gpus.empty() || std::ranges::any_of(gpus, is_shared);
}

std::optional<Choice> choice_at(const Key& torch_key, const std::vector<Shelf>& shelves,
                                const Situation& situation, Preference preference) {
  Choice choice{torch_key};
  for (const Shelf& shelf : shelves) {
    const std::vector<Prebuilt*> taken = take_builds(shelf, torch_key, situation, preference);
    if (taken.empty()) return std::nullopt;
    append(choice.builds, taken);
  }
  if (!share_a_gpu(choice.builds, situation)) return std::nullopt;
  choice.key = key_stated_by(choice.builds, torch_key, situation);
  return choice;
}

}  // namespace

std::vector<Key> stated_keys(const Supplies& supplies) {
  std::set<Key> keys;
  for (const Supply& supply : supplies) {
    for (const Prebuilt* build : supply.builds)
      keys.insert({build->key.torch, build->key.torch_or_higher, build->key.backend});
  }
  return {keys.begin(), keys.end()};
}

std::vector<Choice> choices_for(const Situation& situation, const Supplies& supplies,
                                Preference preference) {
  const std::vector<Shelf> shelves = shelves_of(supplies, situation);
  std::multimap<ChoiceRank, Choice, std::greater<>> ranked;
  for (const Key& torch_key : possible_torches(situation.torch_request(), stated_keys(supplies))) {
    if (const auto choice = choice_at(torch_key, shelves, situation, preference))
      ranked.emplace(rank_of(*choice, situation, preference), *choice);
  }
  return each_of(std::views::values(ranked), std::identity());
}

std::vector<Prebuilt*> fitting_builds(const Situation& situation, const Supplies& supplies,
                                      const std::vector<Choice>& choices) {
  const std::vector<Shelf> shelves = shelves_of(supplies, situation);
  std::vector<Key> torches = each_of(choices, &Choice::torch_key);
  for (const Key& torch_key : possible_torches(situation.torch_request(), stated_keys(supplies)))
    add_unique(torches, torch_key);

  std::vector<Prebuilt*> builds = choices.empty() ? std::vector<Prebuilt*>{} : choices[0].builds;
  std::set<const Prebuilt*> seen(builds.begin(), builds.end());
  for (const Key& torch_key : torches) {
    for (const Shelf& shelf : shelves) {
      for (Prebuilt* build :
           shelf.fitting(torch_key, GpuNeed::least(situation), Preference::trust)) {
        if (seen.insert(build).second) builds.push_back(build);
      }
    }
  }
  return builds;
}

}  // namespace provision
