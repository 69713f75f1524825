#include "workflow/find.h"

#include "prebuilt/not_found.h"
#include "workflow/workspace.h"

namespace provision {
namespace {

/// Of derived rows, only those that this host can run, if there are any.
Situations situations_to_show(const Project& project, const Here& here, const Strings& names,
                              const Key& key) {
  Situations situations = situations_of(project, here, names);
  narrow_situations(situations, key);
  if (project.manifest.rows.empty() && situations[0].is_for_host) {
    const PythonVersion python = situations[0].key.python;
    std::erase_if(situations, [&](const Situation& situation) {
      return !situation.is_for_host || situation.key.python != python;
    });
  }
  return situations;
}

Wants wants_among(const Requirements& wanted, const Project& project, const Situation& situation) {
  Wants wants;
  for (const Requirement& requirement : wanted) {
    if (includes(situation.row.without, requirement.name)) continue;
    if (find_named(wants, requirement.name) == nullptr)
      wants.push_back(want_of(requirement.name, project, situation));
    find_named(wants, requirement.name)->versions.push_back(requirement.specifier);
  }
  return wants;
}

/// The best choice's builds lead.
std::vector<Prebuilt*> builds_to_show(Finder& finder, const Situation& situation,
                                      const Wants& wants, const std::optional<Choice>& best) {
  const Supplies supplies = finder.supplies(wants, {situation}, Finder::Community::included);
  std::vector<Choice> choices = choices_for(situation, supplies, Preference::trust);
  if (best) choices.insert(choices.begin(), *best);
  std::vector<Prebuilt*> builds = fitting_builds(situation, supplies, choices);
  std::ranges::stable_partition(builds, [&](const Prebuilt* build) {
    return finder.options().community || !build->source->is_community() ||
           (best && includes(best->builds, build));
  });
  return builds;
}

}  // namespace

ShownBuild ShownBuild::of(const Prebuilt& build) {
  return {.package = build.name,
          .version = build.version.str(),
          .key = build.key,
          .source = build.source == nullptr ? "" : build.source->name,
          .trust = build.source == nullptr ? "" : build.source->trust_name(),
          .url = build.file.url.scheme.empty() ? "" : build.file.url.stored(),
          .sha256 = build.file.sha256,
          .size = build.file.size};
}

Found find_builds(Session& session, const Location& location, const Requirements& wanted,
                  const Key& key, FinderOptions options) {
  Workspace workspace(session, Project::load_or_empty(location, session.http));
  Project& project = workspace.project;
  Strings names;
  for (const Requirement& requirement : wanted) add_unique(names, requirement.name);
  // What the sources have is the question, whatever is pinned of these names.
  std::erase_if(project.manifest.pins, [&](const Pin& pin) { return includes(names, pin.name); });

  options.depth = Inspector::Depth::listing;
  options.asks_indexes = false;
  Finder finder = workspace.finder(options);
  const Situations situations = situations_to_show(project, finder.here(), names, key);
  // All sources are read at once.
  finder.supplies(wants_among(wanted, project, situations[0]), situations,
                  Finder::Community::included);

  Found found;
  std::set<std::string> shown;
  for (const Situation& situation : situations) {
    const Wants wants = wants_among(wanted, project, situation);
    if (wants.empty()) continue;
    auto best = finder.foresee(situation, wants);
    const bool is_trusted = best.has_value();
    if (!best) best = finder.foresee(situation, wants, Finder::Community::included);
    if (!best && !found.failure) found.failure = not_found(finder, situation, wants, best);
    found.best.push_back(
        {situation.name, best ? std::optional(best->key) : std::nullopt, best && !is_trusted});
    for (const Prebuilt* build : builds_to_show(finder, situation, wants, best)) {
      if (!shown.insert(build->source->name + " " + build->file.url.str()).second) continue;
      found.builds.push_back(ShownBuild::of(*build));
      found.builds.back().is_best = best && includes(best->builds, build);
    }
  }
  if (std::ranges::any_of(found.best, [](const Found::Best& best) { return best.key.has_value(); }))
    found.failure.reset();
  return found;
}

}  // namespace provision
