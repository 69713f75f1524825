#pragma once

#include "project/exporter.h"
#include "workflow/workspace.h"

namespace provision {

/// The row called `name`, or else this host's. It is locked here only if there is no lock at all.
LockedRow row_to_export(Workspace& workspace, const std::string& name);

/// The text of a row in another tool's format, for a file in `folder`.
std::string export_lock(Workspace& workspace, const LockedRow& row, ExportFormat format,
                        const fs::path& folder);

/// The row as an SBOM in CycloneDX. Its packages' metadata may have to be fetched.
std::string export_sbom(Workspace& workspace, const LockedRow& row);

}  // namespace provision
