#pragma once

#include "workflow/workspace.h"

namespace provision {

/// A locked package of an index, of which there is a later release for its row.
struct NewerRelease {
  std::string package;
  std::string locked;
  /// The newest that the project, and the locked packages which need it, allow. Empty if none is.
  std::string allowed;
  std::string latest;
  /// What keeps it from the latest.
  Strings held_by;
  bool is_required = false;
};

/// For every row but the alternatives: the required packages first, and then by name. No wheel is
/// fetched, unless its index can serve its metadata in no other way.
std::vector<NewerRelease> newer_releases(Workspace& workspace);

}  // namespace provision
