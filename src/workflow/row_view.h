#pragma once

#include "workflow/workspace.h"

namespace provision {

/// One locked row as a graph, beside the environment. Nothing here uses the network.
struct RowView {
  LockedRow row;
  /// Why the manifest has a package, such as "pinned", for those that it names.
  std::map<std::string, Strings> reasons;
  /// The packages that need each one.
  std::map<std::string, Strings> dependents;
  /// The version of each installed package. Absent if there is no environment, or it holds another
  /// row than the one that was asked for.
  std::optional<std::map<std::string, std::string>> installed;
  /// The groups that the environment was given.
  Strings installed_groups;
  /// The row was locked before locks recorded what each package needs.
  bool lacks_edges = false;
  /// It has none, and nothing at hand shows whether it should.
  bool may_lack_edges = false;

  /// The row that `name` names, or else the one that the environment holds, or else this host's.
  static RowView of(Workspace& workspace, const std::string& name);

  /// What the manifest names, and what nothing needs; by name.
  Strings roots() const;
  /// The shortest way from each root that leads to the package, with both ends.
  std::vector<Strings> paths_to(const std::string& package) const;
  void require_edges(Reporter& reporter) const;
  /// Throws a usage error if the row does not have it.
  const LockedPackage& require(const std::string& package, const Project& project) const;
};

/// Each package of an environment, with its version.
std::map<std::string, std::string> installed_versions(const Environment& environment);

}  // namespace provision
