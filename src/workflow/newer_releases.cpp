#include "workflow/newer_releases.h"

namespace provision {
namespace {

/// What one party asks of a package's versions.
struct Hold {
  std::string by;
  Specifier versions;
};

Requirements requirements_of(const LockedPackage& package, Workspace& workspace) {
  Store& store = workspace.session.store;
  if (package.sha256.empty()) return {};
  if (const auto known = store.known_metadata(package.sha256)) return known->requirements;
  if (package.kind != LockedPackage::Kind::wheel) return {};
  return Metadata::parse(
             only_text_in(workspace.index_client.members_of(package, info_file_called("METADATA"))))
      .requirements;
}

std::vector<Hold> holds_on(const LockedPackage& package, const LockedRow& row,
                           Workspace& workspace) {
  const Project& project = workspace.project;
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  const DeclaredRow* declared = row.declared_in(project.manifest);
  Requirements own = declared == nullptr ? Requirements{} : declared->requirements;
  for (const auto& [name, group] : project.groups()) append(own, group);
  std::vector<Hold> holds;
  for (const Requirement& each : project.stated_versions(own, row.key)) {
    if (row.name_of(each.name) == package.name) holds.push_back({"this project", each.specifier});
  }
  const bool has_key = (declared != nullptr && !declared->key.torch.empty()) ||
                       std::ranges::any_of(row.packages, [](const LockedPackage& each) {
                         return each.key && !each.key->torch.empty();
                       });
  if (package.name == "torch" && has_key)
    holds.push_back({"the row's key",
                     Specifier::parse("==" + row.key.torch_series() + ".*").value_or(Specifier{})});
  if (find_named(project.manifest.overrides, package.name) != nullptr) return holds;

  for (const Limit& limit : row.limits) {
    if (limit.requirement && limit.requirement->name == package.name)
      holds.push_back({limit.name, limit.requirement->specifier});
  }
  for (const LockedPackage& dependent : row.packages) {
    if (!includes(dependent.needs, package.name)) continue;
    for (const Requirement& each : requirements_of(dependent, workspace)) {
      if (each.name == package.name && each.applies(markers))
        holds.push_back({dependent.name, each.specifier});
    }
  }
  return holds;
}

std::optional<NewerRelease> newer_release_of(const LockedPackage& package, const LockedRow& row,
                                             Workspace& workspace) {
  const Manifest& manifest = workspace.project.manifest;
  const Version locked = lenient_version(package.version);
  std::vector<Release> later = workspace.index_client.releases(
      package.origin.index(), package.name,
      {{row.key.python, row.key.platform, manifest.glibc.empty() ? any_glibc : manifest.glibc}});
  std::erase_if(later, [&](const Release& release) {
    return release.version.without_local() <= locked.without_local() || release.file.yanked ||
           (release.version.is_prerelease() && !locked.is_prerelease());
  });
  if (later.empty()) return std::nullopt;

  const std::vector<Hold> holds = holds_on(package, row, workspace);
  const auto holders_of = [&](const Release& release) {
    Strings names;
    for (const Hold& hold : holds) {
      if (!hold.versions.allows(release.version)) add_unique(names, hold.by);
    }
    if (manifest.cooling_off.of(package.name).excludes(release.file.upload_time))
      names.emplace_back("exclude-newer");
    return names;
  };
  const auto allowed = std::ranges::find_if(
      later, [&](const Release& release) { return holders_of(release).empty(); });
  return NewerRelease{package.name, package.version,
                      allowed == later.end() ? "" : allowed->version.str(), later[0].version.str(),
                      holders_of(later[0])};
}

}  // namespace

std::vector<NewerRelease> newer_releases(Workspace& workspace) {
  const Project& project = workspace.project;
  std::vector<std::pair<const LockedPackage*, const LockedRow*>> packages;
  std::set<std::pair<std::string, std::string>> seen;
  Strings required;
  for (const LockedRow& row : project.lock.rows) {
    if (!row.alternative.empty()) continue;
    for (const Requirement& each : project.all_requirements())
      required.push_back(row.name_of(each.name));
    for (const LockedPackage& package : row.packages) {
      if (package.origin.is_index() && !package.pinned() &&
          package.kind != LockedPackage::Kind::archive &&
          seen.emplace(package.name, package.version).second)
        packages.emplace_back(&package, &row);
    }
  }
  std::vector<std::optional<NewerRelease>> found(packages.size());
  parallel_for(packages.size(), workspace.session.resources.threads(16), [&](size_t i) {
    found[i] = newer_release_of(*packages[i].first, *packages[i].second, workspace);
  });

  std::vector<NewerRelease> all;
  for (const std::optional<NewerRelease>& each : found) {
    if (each) all.emplace_back(*each).is_required = includes(required, each->package);
  }
  std::ranges::stable_sort(
      all, {}, [](const NewerRelease& each) { return std::pair(!each.is_required, each.package); });
  return all;
}

}  // namespace provision
