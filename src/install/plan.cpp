#include "install/plan.h"

#include <fmt/format.h>

#include "spec/packages.h"

namespace provision {

Plan Plan::make(const LockedRow& row, const Strings& identities, Inventory& inventory,
                const Options& options) {
  std::map<std::string, std::vector<Distribution*>> installed;
  for (Distribution& distribution : inventory.distributions)
    installed[distribution.name].push_back(&distribution);
  Plan plan;
  for (size_t i = 0; i < row.packages.size(); ++i) {
    Item item{&row.packages[i], identities[i]};
    const std::vector<Distribution*> same = std::move(installed[item.package->name]);
    installed.erase(item.package->name);
    if (same.size() == 1) item.present = same[0];
    if (options.hosts_own.contains(item.package->name) && !item.package->pinned()) {
      item.action = Action::leave_alone;
    } else if (!options.reinstall && item.present != nullptr && item.present->receipt &&
               item.present->receipt->identity == item.identity) {
      item.action = Action::keep;
    }
    plan.items.push_back(item);
  }
  for (const auto& [name, distributions] : installed) {
    if (options.hosts_own.contains(name) || includes(inventory.of_conda, name)) continue;
    for (const Distribution* distribution : distributions) {
      const bool is_unwanted =
          distribution->is_ours() || (options.exact && !is_spared_installer(name));
      if (options.partial ? includes(options.removals, name) : is_unwanted)
        plan.surplus.push_back(distribution);
    }
  }
  return plan;
}

Strings Plan::names(Action action) const {
  Strings result;
  for (const Item& item : items) {
    if (item.action == action) result.push_back(item.package->name);
  }
  return result;
}

Strings Plan::arriving() const {
  Strings result;
  for (const Item& item : items) {
    if (item.arrives()) result.push_back(item.package->name);
  }
  return result;
}

bool Plan::removes(const Distribution& distribution) const {
  return includes(surplus, &distribution) || std::ranges::any_of(items, [&](const Item& item) {
           return item.arrives() && item.package->name == distribution.name;
         });
}

std::set<std::string> torch_family(const std::vector<Distribution>& installed,
                                   const MarkerValues& markers) {
  std::set<std::string> family{"torch"};
  const Distribution* torch = find_named(installed, "torch");
  for (const Distribution& distribution : installed) {
    if (is_cuda_package(distribution.name) || follows_torch(distribution.name))
      family.insert(distribution.name);
  }
  if (torch == nullptr) return family;
  for (const Requirement& requirement : torch->metadata().requirements) {
    if (requirement.applies(markers) && is_cuda_binding(requirement.name))
      family.insert(requirement.name);
  }
  return family;
}

Strings broken_requirements(const VersionChanges& changed,
                            const std::vector<const Distribution*>& unmanaged,
                            const MarkerValues& markers) {
  Strings warnings;
  for (const Distribution* distribution : unmanaged) {
    if (changed.empty() || changed.contains(distribution->name)) continue;
    for (const Requirement& requirement : distribution->metadata().requirements) {
      const auto found = changed.find(requirement.name);
      if (found == changed.end() || !requirement.applies(markers)) continue;
      const std::string& version = found->second;
      if (!version.empty() && requirement.specifier.allows(lenient_version(version))) continue;
      warnings.push_back(fmt::format(
          "{0} {1}, which provision does not manage, requires {2}{3}, and {4}; add `{2}{3}` to "
          "a manifest's `requires`, or install it, to keep it working",
          distribution->name, distribution->version, requirement.name, requirement.specifier.str(),
          version.empty() ? "that is being removed"
                          : fmt::format("{} is being installed", version)));
    }
  }
  return warnings;
}

}  // namespace provision
