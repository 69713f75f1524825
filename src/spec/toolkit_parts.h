#pragma once

// The packages that make up a CUDA toolkit. NVIDIA has published all of them as wheels since CUDA
// 13. For earlier releases the compiler is only in its redistributable archives.

#include <map>

#include "spec/requirement.h"

namespace provision {

/// The manifest's `nvcc`.
enum class Nvcc { automatic, always, never };

inline constexpr const char* nvidia_archives_url =
    "https://developer.download.nvidia.com/compute/cuda/redist";

bool is_toolkit_in_wheels(const Version& release);

/// What brings the whole toolkit of a release such as 13.0, or the newest of 13.
Requirement toolkit_requirement(const Version& release);
/// A tool that not every release of that has, and that serves the others of its major.
Requirement cuobjdump_requirement(const Version& release);

/// Such as "12.8.1" for 12.8, under which NVIDIA lists the archives. Empty if none is known.
std::string archives_release(const Version& release);
/// As that list names them, such as "cuda_nvcc".
Strings archive_components();
/// The name that such a component has in a lock.
std::string package_of_component(const std::string& component);

/// Whether it is of use only for compiling, so that its version is the toolkit's to choose.
bool is_compiler_part(const std::string& package);
bool is_nvcc_package(const std::string& package);

/// Where a toolkit lies, from site-packages.
std::string toolkit_folder(const Version& release);

/// The version of each of some packages.
using PackageVersions = std::map<std::string, Version>;

/// The release, such as 13.0, whose runtime is among them for this major; empty if there is none.
Version runtime_release_among(const PackageVersions& packages, uint64_t major);
/// The release of the nvcc among them. Empty if there is none, or if its headers are missing or of
/// another release, with which it cannot compile.
Version toolkit_release_among(const PackageVersions& packages);
/// Whether they also have the headers that most kernels need beside the runtime's.
bool has_toolkit_headers(const PackageVersions& packages);

}  // namespace provision
