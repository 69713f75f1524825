#include "rows/key_branching.h"

#include "spec/fit.h"

namespace provision {
namespace {

template <class Part>
bool refine_part(Part& part, const Part& builds) {
  if (builds == part || !refines(builds, part)) return false;
  part = builds;
  return true;
}

bool says_more_of_torch(const Key& build, const Key& key) {
  if (build.torch.empty()) return false;
  if (key.torch.empty()) return true;
  // An exact version says more than a lowest one, and so does a higher lowest one.
  if (key.torch_or_higher)
    return !build.torch_or_higher || Version::of(build.torch) > Version::of(key.torch);
  return !build.torch_or_higher && build.torch != key.torch && refines(build.torch, key.torch);
}

/// The GPUs that both serve.
GpuCode common_gpus_of(const GpuCode& a, const GpuCode& b) {
  GpuCode both = a;
  both.merge(b);
  std::erase_if(both.native,
                [&](const Arch& arch) { return !a.runs_on(arch) || !b.runs_on(arch); });
  if (a.portable.empty() || b.portable.empty()) both.portable.clear();
  std::erase_if(both.portable,
                [&](const Arch& arch) { return !a.runs_on(arch) || !b.runs_on(arch); });
  return both;
}

/// The key for those of its GPUs that a build serves; nothing if there are none.
std::optional<Key> narrowed_to(const Key& key, const Key& build) {
  if (build.gpu.empty()) return key;
  Key narrowed = key;
  narrowed.gpu = key.gpu.empty() ? build.gpu : common_gpus_of(key.gpu, build.gpu);
  if (narrowed.gpu.empty()) return std::nullopt;
  // A build that serves them all must not split the row by targets of its own.
  return !key.gpu.empty() && fits(build, key) ? key : narrowed;
}

}  // namespace

bool refine_python(Key& key, const Key& build) {
  return refine_part(key.python, build.python);
}

bool refine_torch(Key& key, const Key& build) {
  if (!says_more_of_torch(build, key)) return false;
  key.torch = build.torch;
  key.torch_or_higher = build.torch_or_higher;
  return true;
}

bool refine_backend(Key& key, const Key& build) {
  return refine_part(key.backend, build.backend);
}

bool refine_platform(Key& key, const Key& build) {
  return refine_part(key.platform, build.platform);
}

bool refine_abi(Key& key, const Key& build) {
  if (key.cxx11abi || !build.cxx11abi) return false;
  key.cxx11abi = build.cxx11abi;
  return true;
}

KeyBrancher::Refinements KeyBrancher::refinements_of(const Key& key, Refiner refine) const {
  Refinements found;
  for (const auto& [name, builds] : packages_) {
    if (includes(without_, name)) continue;
    const std::vector<const Pin*> pins = builds.fitting(key);
    // A package with no build at all is no better off for a more precise key.
    bool satisfied = builds.optional() || pins.empty();
    for (const Pin* pin : pins) {
      Key next = key;
      if (refine(next, pin->key)) {
        found.keys.insert(next);
      } else if (!pin->to_build || pins.size() == 1) {
        // A placeholder fits anything, so beside real builds it does not keep a part open.
        satisfied = true;
      }
    }
    if (!satisfied) found.original_suffices = false;
  }
  return found;
}

std::set<Key> KeyBrancher::branch(const std::set<Key>& keys, Refiner refine) const {
  // Then the open key would suffice only by leaving everything out.
  const bool only_optional = all_optional(packages_);
  std::set<Key> result;
  std::set<Key> seen = keys;
  std::vector<Key> queue(keys.begin(), keys.end());
  while (!queue.empty()) {
    const Key key = queue.back();
    queue.pop_back();
    const Refinements found = refinements_of(key, refine);
    if (found.keys.empty() || (found.original_suffices && !only_optional)) result.insert(key);
    // "cu12" may become "cu128", and "torch2.10" may become "torch2.10.0", in a second step.
    for (const Key& next : found.keys) {
      if (seen.insert(next).second) queue.push_back(next);
    }
    cap_rows(manifest_, result.size());
  }
  return result;
}

std::set<Key> KeyBrancher::branch_gpus(std::set<Key> keys) const {
  for (const auto& [name, builds] : packages_) {
    if (includes(without_, name)) continue;
    std::set<Key> next;
    for (const Key& key : keys) {
      Key for_any_gpu = key;
      for_any_gpu.gpu = {};
      bool served = false;
      for (const Pin* pin : builds.fitting(for_any_gpu)) {
        const auto narrowed = narrowed_to(key, pin->key);
        if (!narrowed) continue;
        next.insert(*narrowed);
        served = true;
      }
      // An unserved key stays, to become an incomplete row that says what it lacks.
      if (!served || builds.optional()) next.insert(key);
      cap_rows(manifest_, next.size());
    }
    keys = std::move(next);
  }
  return keys;
}

bool all_optional(const Packages& packages) {
  return std::ranges::all_of(packages, [](const auto& entry) { return entry.second.optional(); });
}

void cap_rows(const Manifest& manifest, size_t count) {
  if (count <= Manifest::most_rows) return;
  throw Error(
      Code::usage,
      fmt::format("{} gives more than the limit of {} rows", manifest.name, Manifest::most_rows),
      manifest.rows.empty() ? "declare the rows that you need with [[row]]"
                            : "declare fewer rows, or state the Python and platform in their keys");
}

}  // namespace provision
