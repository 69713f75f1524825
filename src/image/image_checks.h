#pragma once

#include "image/image_system.h"
#include "project/image_spec.h"

namespace provision {

// What would keep a container from starting, whatever its packages are.

/// Throws if one layer has a folder where another, or the base, has a file.
void require_agreement(const std::vector<Layer>& layers, const Root& base);
/// The usage error for a path at which the base has `what`, such as "a folder".
Error unlike_the_base(const std::string& path, std::string_view what);

/// The base's odd folders, and a `workdir` that is new, which belongs to `user`. Throws a usage
/// error for a user or a group whose name the base does not know.
OddFolders with_workdir(OddFolders folders, const ImageSpec& spec, const ImageSystem& system);

/// Warns if the image does not have the program that a container starts. `settings` are its
/// `config`.
void warn_of_missing_program(const Json& settings, const std::vector<Layer>& layers,
                             const ImageSystem& system, Reporter& reporter);

/// Throws a usage error if `entrypoint` or `cmd` holds one, which everyone who pulls could read.
void require_no_secret_in(const ImageSpec& spec);

/// The warning for a file that `holds_logins`.
std::string describe_withheld(const std::string& name);

}  // namespace provision
