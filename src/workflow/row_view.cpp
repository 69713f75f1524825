#include "workflow/row_view.h"

#include "install/inventory.h"
#include "rows/alternatives.h"

namespace provision {
namespace {

const LockedRow& row_to_view(Workspace& workspace, const Destination& destination,
                             const std::string& name, const std::string& held) {
  const Project& project = workspace.project;
  const Settings& settings = workspace.session.settings;
  if (const LockedRow* row = find_named(project.lock.rows, name)) return *row;
  const bool is_other_host = !settings.gpus.empty() || !settings.driver.empty();
  const LockedRow* in_use = is_other_host ? nullptr : find_named(project.lock.rows, held);
  if (name.empty() && in_use != nullptr) return *in_use;

  std::vector<Candidate> candidates = frozen_candidates(project);
  if (!name.empty()) candidates = rows_named(candidates, name);
  candidates = without_alternatives(candidates);
  if (candidates.size() == 1 && !is_other_host) return *candidates[0].locked;
  if (!name.empty() && !is_other_host)
    throw names_several_rows(name, candidates.size(), candidates[0].row.name);
  const RowSelector selector = workspace.selector(destination, RowsFrom::lock);
  return *selector.best(name).locked;
}

void warn_if_stale(Workspace& workspace, const LockedRow& row) {
  Project& project = workspace.project;
  project.warns_of_lines = false;
  // Only the network could tell whether such a file has changed.
  if (project.is_sealed_bundle() ||
      std::ranges::any_of(project.manifest.requires_files, looks_like_url))
    return;
  const auto is_it = [&](const Candidate& candidate) {
    return candidate.locked != nullptr && candidate.locked->digest == row.digest;
  };
  if (std::ranges::none_of(with_alternatives(workspace.candidates()), is_it)) {
    workspace.session.reporter.warn(
        fmt::format("{} has changed since {} was locked; run `provision lock`",
                    project.manifest.name, row.name));
  }
}

std::map<std::string, Strings> reasons_for(const LockedRow& row, const Project& project) {
  const Manifest& manifest = project.manifest;
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  std::map<std::string, Strings> reasons;
  const auto note = [&](const Requirements& requirements, const std::string& by) {
    for (const Requirement& requirement : requirements) {
      if (!requirement.applies(markers)) continue;
      std::string reason = fmt::format("{} requires `{}`", by, redact_urls(requirement.str()));
      const auto flavour = row.flavours.find(requirement.name);
      if (flavour != row.flavours.end() && flavour->second != requirement.name)
        reason += fmt::format(", which in this row is `{}`", flavour->second);
      add_unique(reasons[row.name_of(requirement.name)], reason);
    }
  };
  const Requirements& listed =
      project.requirements.empty() ? manifest.requirements : project.listed_requirements;
  note(project.expanded(listed), manifest.name);
  if (project.own) note(project.own_requirements(), project.own->file);
  if (const DeclaredRow* declared = row.declared_in(manifest))
    note(project.expanded(declared->requirements), "the row");
  for (const auto& [group, requirements] : project.groups())
    note(requirements, "the group " + group);
  for (const LockedPackage& package : row.packages) {
    if (package.pinned()) reasons[package.name].push_back(manifest.name + " pins it");
    if (row.nvcc_in(manifest) == Nvcc::always &&
        (is_compiler_part(package.name) || package.name == "ninja" ||
         package.name == "cuda-toolkit"))
      reasons[package.name].push_back(manifest.name + " has nvcc = true");
    if (package.kind == LockedPackage::Kind::editable)
      reasons[package.name].push_back(manifest.name + " has it as editable");
  }
  return reasons;
}

/// Such a row looks like one whose packages need nothing, so their metadata has to tell.
bool is_without_edges(const RowView& view, Store& store,
                      const std::vector<Distribution>& installed) {
  if (!view.dependents.empty()) return false;
  const LockedRow& row = view.row;
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  return std::ranges::any_of(row.packages, [&](const LockedPackage& package) {
    if (!view.reasons.contains(package.name) && package.name != "torch") return true;
    // A pin may have `deps = false`.
    if (package.pinned() || package.sha256.empty()) return false;
    std::optional<Metadata> metadata = store.known_metadata(package.sha256);
    const Distribution* present = find_named(installed, package.name);
    if (!metadata && present != nullptr && present->version == package.version)
      metadata = present->metadata();
    return metadata && std::ranges::any_of(metadata->requirements, [&](const Requirement& need) {
             return need.name != package.name && need.applies(markers) &&
                    find_named(row.packages, need.name) != nullptr;
           });
  });
}

}  // namespace

std::map<std::string, std::string> installed_versions(const Environment& environment) {
  std::map<std::string, std::string> versions;
  for (const Distribution& distribution : list_distributions(environment.visible_sites()))
    versions.emplace(distribution.name, distribution.version);
  return versions;
}

RowView RowView::of(Workspace& workspace, const std::string& name) {
  const Project& project = workspace.project;
  if (project.lock.rows.empty()) {
    throw Error(Code::stale,
                fmt::format("{} does not exist, or has no rows", project.location.lock_name()),
                "run `provision lock` or `provision apply`");
  }
  const Destination destination = workspace.destination(Destination::Access::read);
  const auto& environment = destination.environment();
  const State state = environment ? State::of(*environment) : State{};
  RowView view{row_to_view(workspace, destination, name, state.row)};
  warn_if_stale(workspace, view.row);
  view.reasons = reasons_for(view.row, project);
  for (const LockedPackage& package : view.row.packages) {
    for (const std::string& need : package.needs) view.dependents[need].push_back(package.name);
  }
  for (auto& [package, names] : view.dependents) sort_unique(names);

  std::vector<Distribution> present;
  if (environment) present = list_distributions(environment->visible_sites());
  view.lacks_edges = is_without_edges(view, workspace.session.store, present);
  const auto is_unknown = [&](const LockedPackage& package) {
    return find_named(present, package.name) == nullptr &&
           (package.sha256.empty() || !workspace.session.store.known_metadata(package.sha256));
  };
  view.may_lack_edges = view.dependents.empty() && view.row.packages.size() > 1 &&
                        std::ranges::any_of(view.row.packages, is_unknown);
  const bool is_held =
      state.row == view.row.name || find_named(project.lock.rows, state.row) == nullptr;
  if (environment && is_held) {
    view.installed = installed_versions(*environment);
    view.installed_groups = state.groups;
  }
  if (find_named(view.row.packages, "torch") != nullptr && !view.dependents.contains("torch"))
    view.reasons.try_emplace("torch", Strings{"the row's key names it"});
  return view;
}

Strings RowView::roots() const {
  Strings names;
  for (const LockedPackage& package : row.packages) {
    if (reasons.contains(package.name) || !dependents.contains(package.name))
      names.push_back(package.name);
  }
  sort_unique(names);
  return names;
}

std::vector<Strings> RowView::paths_to(const std::string& package) const {
  const Strings starts = roots();
  std::vector<Strings> paths;
  std::set<std::string> seen{package};
  for (std::deque<Strings> queue{{package}}; !queue.empty(); queue.pop_front()) {
    const Strings& path = queue.front();
    if (includes(starts, path[0])) paths.push_back(path);
    const auto above = dependents.find(path[0]);
    if (above == dependents.end()) continue;
    for (const std::string& dependent : above->second) {
      if (!seen.insert(dependent).second) continue;
      Strings longer{dependent};
      append(longer, path);
      queue.push_back(std::move(longer));
    }
  }
  return paths;
}

void RowView::require_edges(Reporter& reporter) const {
  if (!lacks_edges && may_lack_edges)
    reporter.warn(
        "the lock records no dependencies; if it is an old one, `provision lock --refresh` adds "
        "them");
  if (!lacks_edges) return;
  throw Error(Code::stale,
              fmt::format("{} was locked without a record of which package needs which", row.name),
              "run `provision lock --refresh`, which adds that and keeps every version");
}

const LockedPackage& RowView::require(const std::string& package, const Project& project) const {
  if (const LockedPackage* found = find_named(row.packages, row.name_of(package))) return *found;
  Strings names = each_of(row.packages, &LockedPackage::name);
  Strings other_rows;
  for (const LockedRow& other : project.lock.rows) {
    if (find_named(other.packages, package) != nullptr) other_rows.push_back(other.name);
  }
  const std::string message = fmt::format("the row {} has no {}", row.name, package);
  if (row.flavours.contains(package))
    throw Error(Code::usage, message + ", which can only use a GPU", "choose another with --row");
  if (!other_rows.empty()) {
    throw Error(Code::usage, message,
                fmt::format("choose one that has it with --row: {}", join_some(other_rows, 4)));
  }
  if (installed && installed->contains(package))
    throw Error(Code::usage, message, "another tool installed it, or the lock once had it");
  throw Error(Code::usage, message + did_you_mean(package, names),
              "`provision list` shows what it has");
}

}  // namespace provision
