#pragma once

// `provision build`: makes the wheel that a [build.NAME] table describes, and pins it.

#include "workflow/locking.h"

namespace provision {

/// A package that a row has no wheel of.
struct Gap {
  std::string package;
  Row row;
};

/// Every gap in every row that building could complete, or in those called `row`.
std::vector<Gap> all_gaps(Workspace& workspace, const std::string& row);

/// The gaps in the best row for this host, or none if a complete row fits it.
std::vector<Gap> gaps_on_this_host(Workspace& workspace, const std::string& row);

/// The row to build a package for: the one called `row`, or else the best for this host.
Gap gap_for(Workspace& workspace, const std::string& package, const std::string& row);

struct Built {
  Pin pin;
  fs::path log;
};

/// Builds, checks the binaries, puts the wheel under wheelhouse/, and pins it. The manifest
/// changes only if all of that works.
Built build_and_pin(Workspace& workspace, const Gap& gap);

/// The file beside a built wheel that records its source, toolchain and flags.
fs::path record_of(const fs::path& wheel);

}  // namespace provision
