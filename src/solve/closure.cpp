#include "solve/closure.h"

#include <deque>

namespace provision {

void walk(const Requirements& roots, const Nodes& nodes, const MarkerValues& markers,
          const std::function<void(const Node*, const Requirement&)>& visit) {
  std::deque<std::pair<const Node*, Requirement>> queue;
  for (const Requirement& root : roots) {
    if (root.applies(markers)) queue.emplace_back(nullptr, root);
  }
  std::set<std::pair<std::string, std::string>> expanded;
  for (; !queue.empty(); queue.pop_front()) {
    const auto& [dependent, requirement] = queue.front();
    visit(dependent, requirement);
    const auto found = nodes.find(requirement.name);
    if (found == nodes.end()) continue;
    Strings extras = requirement.extras;
    extras.emplace_back();
    for (const std::string& extra : extras) {
      if (!expanded.emplace(requirement.name, extra).second) continue;
      for (const Requirement& next : found->second.metadata.requirements) {
        if (evaluate_marker(next.marker, markers, extra).value_or(false))
          queue.emplace_back(&found->second, next);
      }
    }
  }
}

void link(Nodes& nodes, const Requirements& roots, const Groups& groups,
          const MarkerValues& markers) {
  std::map<std::string, std::set<std::string>> needs;
  const auto reached_from = [&](const Requirements& start) {
    std::set<std::string> reached;
    walk(start, nodes, markers, [&](const Node* dependent, const Requirement& requirement) {
      if (!nodes.contains(requirement.name)) return;
      reached.insert(requirement.name);
      if (dependent != nullptr && dependent->package.name != requirement.name)
        needs[dependent->package.name].insert(requirement.name);
    });
    return reached;
  };
  const std::set<std::string> always = reached_from(roots);
  std::map<std::string, Strings> groups_of;
  for (const auto& [group, requirements] : groups) {
    for (const std::string& name : reached_from(requirements)) {
      if (!always.contains(name)) groups_of[name].push_back(group);
    }
  }

  std::erase_if(nodes, [&](const auto& entry) {
    return !always.contains(entry.first) && !groups_of.contains(entry.first);
  });
  for (auto& [name, node] : nodes) {
    node.package.needs = Strings(needs[name].begin(), needs[name].end());
    node.package.groups = groups_of[name];
  }
}

std::vector<LockedPackage> in_install_order(const Nodes& nodes, const MarkerValues& markers) {
  std::set<std::string> under_torch;
  walk({{"torch"}}, nodes, markers, [&](const Node* /*dependent*/, const Requirement& requirement) {
    under_torch.insert(requirement.name);
  });
  const auto tier = [&](const LockedPackage& package) {
    if (package.kind == LockedPackage::Kind::editable) return 4;
    if (under_torch.contains(package.name)) return package.name == "torch" ? 1 : 0;
    return package.pinned() ? 2 : 3;
  };
  std::vector<LockedPackage> packages = each_of(std::views::values(nodes), &Node::package);
  std::ranges::stable_sort(
      packages, [&](const LockedPackage& a, const LockedPackage& b) { return tier(a) < tier(b); });
  return packages;
}

}  // namespace provision
