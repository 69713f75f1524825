#include "solve/version_search.h"

namespace provision {
namespace {

Requirement bound(const Release& release, const char* comparison) {
  const std::string text = comparison + release.version.without_local().str();
  return {.name = release.name, .specifier = Specifier::parse(text).value_or(Specifier{})};
}

}  // namespace

/// The requirements as the solver should see them.
Requirements VersionSearch::simplified(const Requirements& requirements) const {
  const Row& row = terms_.row;
  Requirements result;
  for (Requirement requirement : requirements) {
    if (requirement.name == "torch" && row.host_torch) continue;
    const auto found = terms_.fixed.find(requirement.name);
    const auto exact = requirement.specifier.exact();
    if (found != terms_.fixed.end()) {
      const LockedPackage& package = found->second.package;
      const Pin* pin = find_named(row.pins, package.name);
      // PyPI's torch is "2.10.0" although it is the build that others call "2.10.0+cu128".
      const bool same_build =
          exact && package.name == "torch" &&
          exact->str() == fmt::format("{}+{}", package.version, row.key.backend.variant());
      const bool in_file_name =
          exact &&
          *exact == lenient_version(WheelName::parse(package.file).value_or(WheelName{}).version);
      if ((pin != nullptr && pin->overrides) || same_build || in_file_name)
        requirement.specifier = {};
    } else if (exact && !exact->local.empty() && offers_.is_provisional(requirement.name)) {
      requirement.specifier =
          Specifier::parse("==" + exact->without_local().str()).value_or(Specifier{});
    }
    requirement.url.clear();
    result.push_back(std::move(requirement));
  }
  return result;
}

/// Throws if a package that is absent, or fixed, cannot meet the requirement.
void VersionSearch::require_possible(const Node* dependent, const Requirement& requirement) const {
  const std::string who = dependent == nullptr ? terms_.manifest_name
                                               : fmt::format("{} {}", dependent->package.name,
                                                             dependent->package.version);
  std::string deps_hint;
  if (dependent != nullptr && dependent->package.pinned())
    deps_hint = fmt::format("set `deps = false` on {}, or ", dependent->package.name);
  if (includes(terms_.row.absent, requirement.name)) {
    throw Conflict(fmt::format("{} requires {}, which is pinned and has no build in this row", who,
                               requirement.name),
                   fmt::format("{}pin a build of {} for it, or list that in the row's own "
                               "`requires` to take it from the index",
                               deps_hint, requirement.name));
  }

  const auto found = terms_.fixed.find(requirement.name);
  if (found == terms_.fixed.end()) return;
  const LockedPackage& package = found->second.package;
  if (requirement.specifier.allows(lenient_version(package.version))) return;
  throw Conflict(
      fmt::format("{} requires {}{}, and this row has {} {}", who, requirement.name,
                  requirement.specifier.str(), package.name, package.version),
      package.pinned() && package.name != "torch"
          ? fmt::format("set `override = true` on the pin of {} to use it regardless, or pin a "
                        "version that fits",
                        package.name)
          : fmt::format("{}use a version that is made for {} {}", deps_hint, package.name,
                        package.version));
}

/// Checks the fixed packages against each other. Returns whether they need anything else.
bool VersionSearch::needs_solver() const {
  const Demands& demands = terms_.demands;
  bool open = false;
  walk(demands.roots, terms_.fixed, demands.markers,
       [&](const Node* dependent, const Requirement& original) {
         for (const Requirement& requirement : simplified({original})) {
           require_possible(dependent, requirement);
           if (!terms_.fixed.contains(requirement.name)) open = true;
         }
       });
  return open || std::ranges::any_of(demands.constraints, [&](const Requirement& constraint) {
           return terms_.fixed.contains(constraint.name);
         });
}

Version VersionSearch::offered_version(const Release& release) const {
  return !release.version.local.empty() && offers_.is_provisional(release.name)
             ? release.version.without_local()
             : release.version;
}

const Release& VersionSearch::release_of(const std::string& name, const Version& version) const {
  for (const Release& release : offers_.releases(name)) {
    if (offered_version(release) == version) return release;
  }
  throw Error(Code::failure,
              fmt::format("uv chose {} {}, which was not offered", name, version.str()));
}

const Metadata* VersionSearch::installed(const std::string& name, const Version& version) const {
  const Metadata* found = find_named(terms_.installed, name);
  return found != nullptr && lenient_version(found->version) == version ? found : nullptr;
}

Metadata VersionSearch::metadata_of(const std::string& name, const Version& version) {
  if (const auto found = terms_.fixed.find(name); found != terms_.fixed.end())
    return found->second.metadata;
  if (const Metadata* staying = installed(name, version)) return *staying;
  {
    const std::lock_guard guard(mutex_);
    if (const auto known = described_.find({name, version}); known != described_.end())
      return known->second;
  }
  const Release& release = release_of(name, version);
  Metadata metadata = terms_.describe(release);
  offers_.complete(release, metadata);
  metadata.requirements = terms_.adjustments.of(metadata.requirements);
  const std::lock_guard guard(mutex_);
  return described_[{name, version}] = metadata;
}

std::vector<Offer> VersionSearch::offers_of(const std::string& name,
                                            const GlibcFloor& floor) const {
  if (const auto found = terms_.fixed.find(name); found != terms_.fixed.end())
    return {{lenient_version(found->second.package.version)}};
  if (includes(terms_.row.absent, name)) return {};
  const auto locked = terms_.demands.locked.find(name);
  const Version locked_version =
      locked == terms_.demands.locked.end() ? Version() : Version::of(locked->second);
  std::vector<Offer> list;
  if (const Metadata* staying = find_named(terms_.installed, name))
    list.push_back({lenient_version(staying->version)});
  for (const Release& release : offers_.releases(name)) {
    if (installed(name, release.version) != nullptr || !floor.admits(release)) continue;
    // The torches on offer have been chosen with yanking in mind.
    const bool yanked = release.file.yanked && locked_version != release.version && name != "torch";
    list.push_back({offered_version(release), yanked});
  }
  return list;
}

VersionSearch::Answer VersionSearch::solve_once(const GlibcFloor& floor,
                                                const Requirements& bounds) {
  Problem problem{simplified(terms_.demands.roots),
                  simplified(terms_.demands.constraints),
                  terms_.preferences,
                  terms_.runtime,
                  terms_.manifest_name,
                  terms_.second_choices};
  append(problem.constraints, bounds);
  // Naming the version admits a pre-release or a local one.
  for (const auto& [name, node] : terms_.fixed) {
    if (const auto exact = Requirement::parse(
            fmt::format("{}=={}", name, lenient_version(node.package.version).str())))
      problem.requirements.push_back(*exact);
  }
  const auto offers = [&](const std::string& name) { return offers_of(name, floor); };
  const auto metadata = [this](const std::string& name, const Version& version) {
    Metadata real = metadata_of(name, version);
    for (const Limit& limit : enforced_) {
      if (limit.name == name &&
          lenient_version(limit.version).without_local() == version.without_local())
        real.requirements.push_back(limit.requirement.value_or(Requirement{}));
    }
    // An index page need not state Requires-Python. Ruling out the version makes uv move on.
    const bool usable = real.allows_python(terms_.runtime.python);
    return Metadata{name, version.str(), usable ? "" : real.requires_python,
                    simplified(real.requirements), real.extras};
  };

  const Either<Versions, Unsolvable> versions = solver_(problem, {offers, metadata});
  if (!versions) return versions.why();
  Solution solution{terms_.fixed};
  for (const auto& [name, version] : *versions) {
    if (terms_.fixed.contains(name)) continue;
    solution.nodes[name] = {{name, version.str()}, metadata_of(name, version)};
    if (installed(name, version) == nullptr) solution.releases[name] = release_of(name, version);
  }
  return solution;
}

/// Returns whether there were any.
bool VersionSearch::enforce_limits_broken_by(const Solution& solution) {
  const size_t before = enforced_.size();
  for (const Limit& limit : terms_.limits) {
    const auto own = solution.nodes.find(limit.name);
    if (limit.is_about_torch() || !limit.requirement || includes(waived_, limit) ||
        own == solution.nodes.end() || !limit.is_on(own->second.package))
      continue;
    const auto other = solution.nodes.find(limit.requirement->name);
    if (other == solution.nodes.end()) continue;
    const auto is_met = [&](const Requirement& requirement) {
      return requirement.specifier.allows(lenient_version(other->second.package.version));
    };
    // An override has the last word on what binaries have shown.
    const Requirements wanted{*limit.requirement};
    if (!std::ranges::all_of(limit.is_from_import ? wanted : terms_.adjustments.of(wanted), is_met))
      add_unique(enforced_, limit);
  }
  return enforced_.size() > before;
}

/// A limit is no dependency, so the solver is told of it only once both packages have come up.
/// It could then avoid the limit by an older release, which most likely has the same fault. So
/// that is its last resort, and a limit from an import is waived instead.
VersionSearch::Answer VersionSearch::solve_within_limits(const GlibcFloor& floor,
                                                         const Requirements& bounds) {
  while (true) {
    Requirements held = bounds;
    for (const Limit& limit : enforced_)
      held.push_back(bound({limit.name, lenient_version(limit.version)}, ">="));
    Answer answer = solve_once(floor, held);
    const auto last =
        std::ranges::find_if(enforced_.rbegin(), enforced_.rend(), &Limit::is_from_import);
    if (!answer && last != enforced_.rend()) {
      waived_.push_back(*last);
      std::erase(enforced_, waived_.back());
      continue;
    }
    if (!answer && !enforced_.empty()) answer = solve_once(floor, bounds);
    if (!answer || !enforce_limits_broken_by(*answer)) return answer;
  }
}

const Requirement* VersionSearch::torch_in(const Metadata& metadata) const {
  for (const Requirement& requirement : metadata.requirements) {
    if (requirement.name == "torch" && requirement.applies(terms_.demands.markers))
      return &requirement;
  }
  return nullptr;
}

/// Whether the solver has passed over a version that needs torch for one that names no exact torch.
bool VersionSearch::escapes_torch(const Release& chosen, const Solution& solution,
                                  const GlibcFloor& floor) const {
  const Requirement* torch = torch_in(solution.nodes.at(chosen.name).metadata);
  if (terms_.demands.is_locked(chosen) || (torch != nullptr && torch->specifier.exact()))
    return false;
  std::vector<Version> newer;
  for (auto other = described_.upper_bound({chosen.name, chosen.version});
       other != described_.end() && other->first.first == chosen.name; ++other) {
    const Version& version = other->first.second;
    if (torch_in(other->second) != nullptr && floor.admits(release_of(chosen.name, version)))
      newer.push_back(version);
  }
  if (newer.empty()) return false;
  const Substitutes substitutes(solution, terms_.demands);
  return std::ranges::any_of(
      newer, [&](const Version& version) { return substitutes.allow(chosen.name, version); });
}

/// After a few conflicts uv settles torch first, at its newest, and then goes back through a
/// dependent's history to a version from before it stated its torch. So such a version is ruled
/// out, for as long as there is another solution.
VersionSearch::Answer VersionSearch::solve_within(const GlibcFloor& floor) {
  Answer first = solve_within_limits(floor, {});
  if (!first || !terms_.torch_gives_way) return first;
  Solution solution = std::move(*first);
  Requirements bounds;
  std::set<std::string> exhausted;
  while (true) {
    const auto found = std::ranges::find_if(solution.releases, [&](const auto& entry) {
      return !exhausted.contains(entry.first) && escapes_torch(entry.second, solution, floor);
    });
    if (found == solution.releases.end()) return solution;
    const std::string name = found->first;
    Requirements raised = bounds;
    raised.push_back(bound(found->second, ">"));
    // What was asked for by name does not go back for the sake of a dependency.
    const Requirements& roots = terms_.demands.roots;
    for (const auto& [other, chosen] : solution.releases) {
      if (find_named(roots, name) == nullptr && find_named(roots, other) != nullptr &&
          other != "torch")
        raised.push_back(bound(chosen, ">="));
    }
    Answer other = solve_within_limits(floor, raised);
    // uv turns to a pre-release once the bound leaves nothing else.
    if (!other ||
        (other->releases.contains(name) && other->releases.at(name).version.is_prerelease())) {
      exhausted.insert(name);
      continue;
    }
    solution = std::move(*other);
    bounds = std::move(raised);
  }
}

/// A release from before a package needed torch is no build of it for an older glibc.
bool VersionSearch::loses_use_of_torch(const Solution& before, const Solution& after) const {
  return std::ranges::any_of(after.releases, [&](const auto& entry) {
    const auto earlier = before.nodes.find(entry.first);
    return earlier != before.nodes.end() && torch_in(earlier->second.metadata) != nullptr &&
           torch_in(after.nodes.at(entry.first).metadata) == nullptr;
  });
}

VersionSearch::Answer VersionSearch::solve_for_low_floor() {
  Answer best = solve_within(floor_);
  for (GlibcFloor lower = floor_; best && lower.hold_back(*best, terms_.demands, offers_);) {
    Answer older = solve_within(lower);
    // The older versions conflict with the rest, so the floor rises after all.
    if (!older || loses_use_of_torch(*best, *older)) break;
    best = std::move(older);
    floor_ = lower;
  }
  return best;
}

VersionSearch::Answer VersionSearch::run() {
  if (!needs_solver()) return Solution{terms_.fixed};
  Answer answer = solve_for_low_floor();
  while (answer && floor_.rise_to(*answer)) answer = solve_for_low_floor();
  return answer;
}

std::vector<VersionSearch::Wish> VersionSearch::wishes() const {
  std::vector<Wish> all;
  const auto add = [&](const std::string& dependent, const Requirements& requirements) {
    for (const Requirement& requirement : simplified(requirements))
      all.push_back({dependent, requirement});
  };
  add("", terms_.demands.roots);
  add("", terms_.demands.constraints);
  for (const auto& [name, node] : terms_.fixed) add(name, node.metadata.requirements);
  for (auto entry = described_.rbegin(); entry != described_.rend(); ++entry)
    add(entry->first.first, entry->second.requirements);
  for (const Limit& limit : enforced_) add(limit.name, {limit.requirement.value_or(Requirement{})});
  return all;
}

}  // namespace provision
