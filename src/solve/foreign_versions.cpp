#include "solve/foreign_versions.h"

#include "solve/fixed_packages.h"

namespace provision {

ForeignVersions::ForeignVersions(const LockRequest& request, const MarkerValues& markers) {
  if (request.foreign == nullptr) return;
  file_ = request.foreign->name;
  Requirements asked = request.requirements;
  append(asked, request.row.requirements);
  std::erase_if(asked, [&](const Requirement& each) { return !each.applies(markers); });
  packages_ = request.foreign->choose(markers, asked);
  std::erase_if(packages_,
                [&](const auto& entry) { return request.options.upgrades(entry.first); });
  for (const LockedRow* precedent : request.precedents) {
    // A row of this very run has no text yet, and that lock may have other versions for this one.
    if (precedent->text.empty()) continue;
    for (const LockedPackage& package : precedent->packages) packages_.erase(package.name);
  }
}

std::optional<Version> ForeignVersions::version_of(const std::string& name) const {
  const auto found = packages_.find(name);
  if (found == packages_.end() || found->second->version.empty()) return std::nullopt;
  return found->second->version.without_local();
}

std::map<std::string, std::string> ForeignVersions::versions() const {
  std::map<std::string, std::string> all;
  for (const auto& [name, package] : packages_) {
    if (const auto version = version_of(name)) all[name] = version->str();
  }
  return all;
}

std::optional<LockedPackage> ForeignVersions::checkout_of(const Requirement& requirement) const {
  const auto found = packages_.find(requirement.name);
  if (found == packages_.end() || found->second->commit.empty()) return std::nullopt;
  LockedPackage package = direct_package(requirement.name, requirement.url);
  const auto plain = [](const std::string& address) {
    return Url::parse(address.ends_with(".git") ? address.substr(0, address.size() - 4) : address)
        .value_or(Url{})
        .shown();
  };
  const bool names_commit =
      package.revision.size() >= 7 && is_hex(package.revision, package.revision.size());
  if (package.kind != LockedPackage::Kind::git || names_commit ||
      plain(package.origin.url()) != plain(found->second->repository))
    return std::nullopt;
  package.commit = found->second->commit;
  return package;
}

void ForeignVersions::warn_of_moved(const LockedRow& row, Reporter& reporter) const {
  Strings moved;
  for (const LockedPackage& package : row.packages) {
    const auto version = version_of(package.name);
    if (version && package.kind != LockedPackage::Kind::editable &&
        *version != lenient_version(package.version).without_local())
      moved.push_back(fmt::format("{} {} → {}", package.name, version->str(), package.version));
  }
  if (moved.empty()) return;
  reporter.warn(fmt::format("{} cannot keep these versions of {}:\n{}", row.name, file_,
                            indent(join(moved, "\n"))));
}

}  // namespace provision
