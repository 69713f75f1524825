#include "workflow/outdated.h"

#include "prebuilt/build_fit.h"
#include "prebuilt/upgrade_plan.h"
#include "solve/torches.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

Outdated::Package compare(const Prebuilt& pinned, const Situation& situation, Want want,
                          Finder& finder) {
  Outdated::Package package{.pinned = ShownBuild::of(pinned), .held = want.frozen};
  want.frozen = false;
  const Wants wants{want};
  const auto best = finder.foresee(situation, wants);
  if (best && best->builds[0]->pin == nullptr && best->builds[0]->file.sha256 != pinned.file.sha256)
    package.newer = ShownBuild::of(*best->builds[0]);

  Version latest = pinned.version;
  const Want any{want.name};
  const Supplies supplies = finder.supplies(wants, {situation});
  for (const Prebuilt* build : supplies[0].builds) {
    if (!build->version.is_prerelease() && mismatches_here(*build, any, situation).empty())
      latest = std::max(latest, build->version);
  }
  package.latest = latest.str();
  return package;
}

void add_blockers(const Situation& next, const Wants& wants, Finder& finder, Mismatches& blockers) {
  const Finder::Outcome outcome = finder.foresee(next, wants);
  if (outcome) return;
  Situation any_cuda = next;
  if (next.key.backend.is_cuda()) any_cuda.key.backend = {};
  if (const auto other = finder.foresee(any_cuda, wants)) {
    blockers = {{Mismatch::Of::search, Part::backend,
                 other->torch_key.backend.shortened(1).describe(), next.key.torch, "torch"}};
    return;
  }
  Mismatches found = outcome.refused_torches;
  const NearestMiss miss = NearestMiss::of(next, finder.supplies(wants, {next}));
  if (!miss.torch_key) found.push_back(why_no_torch(next));
  append(found, miss.blockers);
  for (const Mismatch& blocker : found) {
    if (std::ranges::count(blockers, blocker.subject, &Mismatch::subject) == 0)
      blockers.push_back(blocker);
  }
}

void find_torches(UpgradePlanner& planner, Finder& finder, Outdated& result) {
  const std::vector<const Situation*> movers = planner.movers();
  if (movers.empty()) return;
  result.torch = result.newest_torch = movers[0]->row.key.torch_series();
  for (const UpgradePlanner::Move& move : planner.plan()) {
    if (move.from == movers[0] && move.to) result.newest_torch = move.to->torch_key.torch_series();
  }
  result.next_torch = series_after(result.newest_torch);
  for (const Situation* mover : movers) {
    add_blockers(planner.moved(*mover, result.next_torch), planner.wants_of(*mover), finder,
                 result.blockers);
  }
  if (result.blockers.empty())
    result.blockers.push_back({Mismatch::Of::search, Part::public_builds, "", "", "torch"});
}

}  // namespace

Outdated outdated(Session& session, const Location& location, FinderOptions options) {
  Workspace workspace(session, location);
  options.depth = Inspector::Depth::listing;
  options.preference = Preference::version;
  Finder finder = workspace.finder(options);
  UpgradePlanner planner(finder, {});

  Outdated result{.releases = newer_releases(workspace),
                  .has_lock = !workspace.project.lock.rows.empty()};
  find_torches(planner, finder, result);
  std::set<std::pair<std::string, Key>> seen;
  for (const Situation& situation : planner.situations()) {
    const Wants wants = planner.wants_of(situation);
    for (const Pin& pin : situation.row.pins) {
      if (!seen.emplace(pin.name, pin.key).second) continue;
      result.packages.push_back(compare(Prebuilt::pinned(pin, finder.sources(), workspace.project),
                                        situation, *find_named(wants, pin.name), finder));
    }
  }
  const auto has_newer = [](const Outdated::Package& package) { return package.newer.has_value(); };
  if (result.newest_torch == result.torch && std::ranges::none_of(result.packages, has_newer))
    planner.require_own_sources();
  return result;
}

}  // namespace provision
