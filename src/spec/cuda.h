#pragma once

// Facts about CUDA releases and drivers. A release newer than the table is never refused for
// that reason alone.

#include <string>
#include <string_view>

namespace provision {

/// The oldest driver that runs any release of `cuda`'s major version. Empty if unknown.
std::string minimum_driver(std::string_view cuda);
/// The driver that shipped with a release, which is the oldest to compile its PTX. Empty if
/// unknown.
std::string paired_driver(std::string_view cuda);
/// The newest CUDA release that a driver supports in full. Empty if unknown.
std::string cuda_of_driver(std::string_view driver);
/// The CUDA release that introduced a PTX ISA version.
std::string cuda_of_ptx(int major, int minor);

/// Whether this is one of the toolkit's libraries, such as "libcublas.so.12".
bool is_cuda_library(std::string_view soname);
/// Whether only the driver supplies this library.
bool is_driver_library(std::string_view soname);
/// Whether this package holds CUDA libraries for torch, such as "nvidia-cublas-cu12".
bool is_cuda_package(std::string_view name);

}  // namespace provision
