#include "rows/builds.h"

#include "spec/fit.h"

namespace provision {
namespace {

/// Greater is better, and an earlier field counts for more.
struct BuildRank {
  /// A real build beats the placeholder for one.
  bool exists = false;
  Closeness closeness;
  Version abi3_python;
  /// Only so that the order of the manifest does not matter.
  std::string_view sha256;

  auto operator<=>(const BuildRank&) const = default;
};

ptrdiff_t count_unfit_parts(const Key& build, const Key& row) {
  const std::vector<Key> parts{{.torch = build.torch, .torch_or_higher = build.torch_or_higher},
                               {.backend = build.backend},
                               {.python = build.python},
                               {.cxx11abi = build.cxx11abi},
                               {.gpu = build.gpu},
                               {.platform = build.platform}};
  return std::ranges::count_if(parts, [&](const Key& part) { return !fits(part, row); });
}

}  // namespace

std::optional<Part> unfit_part_of(const Pin& pin, const Key& key) {
  if (const auto why = unfit_part(pin.key, key)) return why;
  if (!key.python.empty() && !pin.tags.allows_python(key.python)) return Part::python_tags;
  // There is one torch: an extension may be a patch or a CUDA minor away, and torch may not.
  if (pin.name == "torch" && !key.torch_or_higher && !pin.key.torch.empty() &&
      !refines(pin.key.torch, key.torch))
    return Part::torch_version;
  return std::nullopt;
}

void Builds::add(const Pin& pin) {
  buckets_[{pin.key.python, pin.key.torch_series()}].push_back(&pin);
  all_.push_back(&pin);
  optional_ = optional_ || pin.optional;
  is_for_group_ = is_for_group_ || !pin.group.empty();
}

std::vector<const Pin*> Builds::fitting(const Key& key) const {
  std::vector<const Pin*> found;
  const auto take = [&](const std::vector<const Pin*>& pins) {
    for (const Pin* pin : pins) {
      if (!unfit_part_of(*pin, key)) found.push_back(pin);
    }
  };
  const std::string series = key.torch_series();
  if (key.python.empty() || series.empty()) {
    take(all_);
    return found;
  }
  for (const PythonVersion& python : {key.python, PythonVersion()}) {
    for (const std::string& torch : {series, std::string()}) {
      if (const auto bucket = buckets_.find({python, torch}); bucket != buckets_.end())
        take(bucket->second);
    }
  }
  return found;
}

const Pin* Builds::best(const Key& key) const {
  const Pin* best = nullptr;
  BuildRank best_rank;
  for (const Pin* pin : fitting(key)) {
    BuildRank rank{!pin->to_build, Closeness::of(pin->key, key), pin->tags.abi3_python().number(),
                   pin->sha256};
    if (best != nullptr && rank <= best_rank) continue;
    best = pin;
    best_rank = std::move(rank);
  }
  return best;
}

Mismatches Builds::near_misses(const Key& key) const {
  // Enough for a message, and no more however many builds there are.
  constexpr size_t most_examined = 200;
  constexpr size_t most_reasons = 3;
  Mismatches misses;
  ptrdiff_t fewest = PTRDIFF_MAX;
  for (size_t i = 0; i < std::min(all_.size(), most_examined); ++i) {
    const Pin& pin = *all_[i];
    const ptrdiff_t count = count_unfit_parts(pin.key, key);
    if (count < fewest) misses.clear();
    fewest = std::min(fewest, count);
    if (count != fewest || misses.size() == most_reasons) continue;
    const auto part = unfit_part_of(pin, key);
    if (!part) continue;
    const Mismatch miss = Mismatch::of_key(*part, pin.key, key, pin.tags);
    const auto is_same = [&](const Mismatch& other) {
      return other.part == miss.part && other.wanted == miss.wanted;
    };
    if (std::ranges::none_of(misses, is_same)) misses.push_back(miss);
  }
  return misses;
}

}  // namespace provision
