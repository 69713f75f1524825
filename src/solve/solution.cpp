#include "solve/solution.h"

namespace provision {

bool Demands::is_locked(const Release& release) const {
  const auto found = locked.find(release.name);
  return found != locked.end() && Version::of(found->second) == release.version;
}

Substitutes::Substitutes(const Solution& solution, const Demands& demands) {
  Requirements asking = demands.roots;
  append(asking, demands.constraints);
  walk(asking, solution.nodes, demands.markers,
       [&](const Node* /*dependent*/, const Requirement& requirement) {
         asked_[requirement.name].push_back(requirement.specifier);
       });
}

bool Substitutes::allow(const std::string& name, const Version& version) const {
  const auto found = asked_.find(name);
  const auto allows = [&](const Specifier& specifier) { return specifier.allows(version); };
  return !version.is_prerelease() &&
         (found == asked_.end() || std::ranges::all_of(found->second, allows));
}

}  // namespace provision
