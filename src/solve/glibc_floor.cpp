#include "solve/glibc_floor.h"

namespace provision {
namespace {

/// For each package that needs more than is usual, the least that one of its wheels would.
std::map<std::string, Version> least_needs(const Solution& solution, const Demands& demands,
                                           Offers& offers) {
  const Substitutes substitutes(solution, demands);
  std::map<std::string, Version> needs;
  for (const auto& [name, chosen] : solution.releases) {
    if (chosen.newer_glibc.empty()) continue;
    Version& least = needs[name] = chosen.newer_glibc;
    if (demands.is_locked(chosen)) continue;
    for (const Release& other : offers.releases(name)) {
      if (!other.sdist && !other.file.yanked && substitutes.allow(name, other.version))
        least = std::min(least, other.newer_glibc);
    }
  }
  return needs;
}

}  // namespace

bool GlibcFloor::admits(const Release& release) const {
  const auto held = held_.find(release.name);
  return held == held_.end() || release.newer_glibc <= held->second;
}

bool GlibcFloor::hold_back(const Solution& solution, const Demands& demands, Offers& offers) {
  const std::map<std::string, Version> least = least_needs(solution, demands, offers);
  if (least.empty()) return false;
  Version floor = usual_;
  const auto would_move = [&](const std::string& name) {
    return solution.releases.at(name).newer_glibc > std::max(floor, least.at(name));
  };
  // What only a package that is about to move requires may go with it, and so raises nothing.
  for (Version before; before != floor;) {
    before = floor;
    Nodes staying = solution.nodes;
    std::erase_if(staying, [&](const auto& entry) {
      return least.contains(entry.first) && would_move(entry.first);
    });
    walk(demands.roots, staying, demands.markers,
         [&](const Node* /*dependent*/, const Requirement& requirement) {
           if (least.contains(requirement.name))
             floor = std::max(floor, least.at(requirement.name));
         });
  }

  bool more = false;
  for (const auto& [name, need] : least) {
    if (!would_move(name)) continue;
    held_[name] = std::max(floor, need);
    more = true;
  }
  return more;
}

bool GlibcFloor::rise_to(const Solution& solution) {
  Version floor = usual_;
  for (const auto& [name, chosen] : solution.releases) floor = std::max(floor, chosen.newer_glibc);
  if (std::ranges::all_of(held_, [&](const auto& entry) { return entry.second >= floor; }))
    return false;
  usual_ = floor;
  held_.clear();
  return true;
}

Strings GlibcFloor::notes(const Solution& solution, const Demands& demands, Offers& offers,
                          bool limited) const {
  Strings notes;
  Version floor = usual_;
  for (const auto& [name, chosen] : solution.releases) floor = std::max(floor, chosen.newer_glibc);
  const std::map<std::string, Version> least = least_needs(solution, demands, offers);
  Strings neediest;
  Strings unavoidable;
  for (const auto& [name, need] : least) {
    const Release& chosen = solution.releases.at(name);
    const std::string text = fmt::format("{} {}", name, chosen.version.str());
    if (chosen.newer_glibc == floor) neediest.push_back(text);
    if (need == floor) unavoidable.push_back(text);
  }
  if (!neediest.empty())
    notes.push_back(fmt::format("This row needs glibc {}, for {}", floor.str(),
                                join_some(unavoidable.empty() ? neediest : unavoidable, 4)));

  const Substitutes substitutes(solution, demands);
  for (const auto& [name, chosen] : solution.releases) {
    // By version, the glibc that it needs.
    std::map<Version, Version> newer;
    for (const Release& release : offers.releases(name)) {
      if (!admits(release) && !release.file.yanked) newer[release.version] = release.newer_glibc;
    }
    Mismatches left_out;
    if (limited) left_out = offers.passed_over(name);
    for (const Mismatch& file : left_out) {
      if (file.part == Part::glibc) newer[file.version] = Version::of(file.wanted);
    }
    while (!newer.empty() && !substitutes.allow(name, newer.rbegin()->first))
      newer.erase(newer.rbegin()->first);
    if (newer.empty() || newer.rbegin()->first <= chosen.version) continue;
    notes.push_back(fmt::format(
        "{0} {1} is passed over for {2}, since it needs glibc {3}; to take it, set glibc = \"{3}\" "
        "and run `provision lock --upgrade {0}`",
        name, newer.rbegin()->first.str(), chosen.version.str(), newer.rbegin()->second.str()));
  }
  return notes;
}

}  // namespace provision
