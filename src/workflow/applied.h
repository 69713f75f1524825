#pragma once

#include "project/package_change.h"
#include "sync/sync_plan.h"

namespace provision {

/// What an apply did, or would do.
struct Applied {
  std::string row;
  Key key;
  Environment environment;
  /// In commit order. It includes `repaired`.
  Strings installed;
  Strings repaired;
  Strings adopted;
  Strings removed;
  size_t packages = 0;
  bool lock_written = false;
  Limits limits;
  Json findings = Json::array();
  /// In a dry run, the packages whose binaries were not at hand.
  Strings unread;
  /// What was tried, each of which worked.
  Strings tried;
  /// The packages that import, and those of which that is not known although it was tried.
  Strings imported;
  Strings not_imported;
  /// Why no import was tried, such as "--locked"; empty if any was.
  std::string why_no_imports;
  PackageChanges changes;
  bool changes_variables = false;

  /// With what the plan alone shows.
  static Applied of(const SyncPlan& plan);
};

}  // namespace provision
