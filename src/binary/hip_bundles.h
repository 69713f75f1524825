#pragma once

// HIP's GPU code. A library's `.hip_fatbin` section holds about one of Clang's offload bundles for
// each source file, with zeros between them. A bundle begins with the list of its targets, and may
// be compressed as a whole.

#include "binary/fatbin.h"

namespace provision {

/// Adds a section's bundles. What is malformed, or of an unknown kind, makes it `partly_unread`.
/// Only the start of each bundle is unpacked.
void read_hip_bundles(std::string_view section, Fatbin& fatbin);

/// The names of the files, with `@GFXARCH@` for the target, that a library's GPU code has been
/// moved to, by its `.rocm_kpack_ref` section. None if that cannot be read.
Strings read_kpack_names(std::string_view section);

}  // namespace provision
