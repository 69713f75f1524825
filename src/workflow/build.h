#pragma once

// Which wheels `provision build` is to make, and pinning them.

#include "builder/wheel_builder.h"
#include "workflow/workspace.h"

namespace provision {

/// A package that a row has no wheel of.
struct MissingWheel {
  std::string package;
  Row row;
};

/// Gives the manifest, in memory, the catalogue's recipe for each of these packages, or with none
/// for each pinned one, that it has no `[build]` table for. One that the manifest requires, and the
/// catalogue has no recipe for, is built from its sdist.
void add_recipes(Workspace& workspace, const Strings& packages);

/// Every wheel that is missing in a row that building could complete, or in those called `row`.
std::vector<MissingWheel> all_missing_wheels(Workspace& workspace, const std::string& row);

/// What is missing in the best row for this host, or none if a complete row fits it.
std::vector<MissingWheel> missing_on_this_host(Workspace& workspace, const std::string& row);

/// The row to build a package for: the one called `row`, or else the best for this host.
MissingWheel wheel_to_build(Workspace& workspace, const std::string& package,
                            const std::string& row);

/// Builds, checks the binaries, puts the wheel under wheelhouse/, and pins it. Of several wheels,
/// each is pinned once all of that has worked for it.
std::vector<Built> build_and_pin(Workspace& workspace, const MissingWheel& wheel);

}  // namespace provision
