#include "solve/cuda_use.h"

#include "spec/gpu_libraries.h"
#include "spec/packages.h"

namespace provision {
namespace {

using Closure = std::vector<const LockedPackage*>;

/// Of a package and all that it needs, those that show a CUDA. The nearest are first.
Closure cuda_packages_under(const LockedPackage& top, const LockedRow& row) {
  Closure reached{&top};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const std::string& name : reached[i]->needs) {
      if (const LockedPackage* next = find_named(row.packages, name)) add_unique(reached, next);
    }
  }
  return those(reached, [](const LockedPackage* each) { return !each->cuda().empty(); });
}

bool overwrites_a_twin(const Closure& brought, const LockedRow& row, const Backend& major) {
  return std::ranges::any_of(brought, [&](const LockedPackage* package) {
    const std::string twin = fmt::format("{}-cu{}", without_cuda_major(package->name), major.str());
    return is_same_for_each_cuda(package->name) && twin != package->name &&
           find_named(row.packages, twin) != nullptr;
  });
}

std::optional<Stray> as_stray(const LockedPackage& package, const LockedRow& row,
                              const Backend& major, const Strings& roots) {
  for (const Limit& limit : row.limits) {
    if (!limit.cuda.empty() && limit.cuda != major.str() && limit.is_on(package))
      return Stray{&package, Backend::cuda(limit.cuda), true};
  }
  if (GpuLibrary::of(package.name) == nullptr) {
    const Backend own = package.cuda();
    return own.version() > major.version() ? std::optional(Stray{&package, own}) : std::nullopt;
  }
  const Closure brought = cuda_packages_under(package, row);
  if (brought.empty() || brought[0]->cuda() == major) return std::nullopt;
  const Backend own = brought[0]->cuda();
  const bool overwrites = overwrites_a_twin(brought, row, major);
  const bool has_a_say = includes(roots, package.name) || overwrites;
  if (!has_a_say && own.version() < major.version()) return std::nullopt;
  return Stray{&package, own, has_a_say, overwrites};
}

}  // namespace

Backend cuda_major_of(const LockedRow& row) {
  if (!row.key.backend.empty()) return row.key.backend.shortened(1);
  Backend newest;
  for (const LockedPackage& package : row.packages) {
    if (package.needs_driver()) newest = std::max(newest, package.cuda());
  }
  return newest;
}

std::vector<Stray> strays_in(const LockedRow& row, const Backend& major, const Strings& roots) {
  std::vector<Stray> strays;
  for (const LockedPackage& package : row.packages) {
    if (const auto stray = as_stray(package, row, major, roots)) strays.push_back(*stray);
  }
  std::ranges::stable_sort(strays, std::greater(), [&](const Stray& stray) {
    return std::pair(stray.has_a_say, includes(roots, stray.package->name));
  });
  return strays;
}

const LockedPackage* bringer_of(const Backend& major, const LockedRow& row, const Strings& roots) {
  if (const LockedPackage* torch = find_named(row.packages, "torch")) return torch;
  for (const std::string& name : roots) {
    const LockedPackage* root = find_named(row.packages, name);
    const Closure brought = root == nullptr ? Closure{} : cuda_packages_under(*root, row);
    if (!brought.empty() && brought[0]->cuda() == major) return root;
  }
  return nullptr;
}

bool has_escaped_cuda(const LockedRow& before, const LockedRow& after) {
  return std::ranges::any_of(after.packages, [&](const LockedPackage& package) {
    const LockedPackage* old = find_named(before.packages, package.name);
    return old != nullptr && old->version != package.version && !is_gpu_package(package.name) &&
           !cuda_packages_under(*old, before).empty() &&
           cuda_packages_under(package, after).empty();
  });
}

}  // namespace provision
