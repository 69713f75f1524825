#pragma once

// The files that Python runs at every start, whether or not their package is imported: a `.pth`
// with an import line, a `.start` (PEP 829), and sitecustomize and usercustomize, also in a folder
// that a `.pth` adds.

#include "wheel/metadata.h"

namespace provision {

/// Whether this path of a wheel, or of a RECORD, is named and placed like one.
bool may_run_at_startup(const std::string& path);

/// Of such paths with their contents, the names in site-packages of those that do run.
Strings startup_files_among(const Members& files);

/// The same, without those that this release of the package is well known to have.
Strings unfamiliar_startup_files(const std::string& package, const std::string& version,
                                 const Members& files);

/// Those of `now` that `earlier` lacks. A name may hold the package's version, or Python's.
Strings new_startup_files(const Strings& earlier, Strings now);

/// Whether one of `allowed`, each "PACKAGE/FILE" or "PACKAGE", is for this file.
bool has_consent(const Strings& allowed, const std::string& package, const std::string& file);

/// As in "tool 2.0 adds hook.pth, which runs code at every start of Python".
std::string describe_new_startup_files(const std::string& package, const std::string& version,
                                       const Strings& files);

}  // namespace provision
