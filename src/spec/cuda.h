#pragma once

// Facts about CUDA releases and drivers. A release newer than the table is never refused for
// that reason alone.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "spec/arch.h"

namespace provision {

/// The oldest driver that runs any release of `cuda`'s major version. Empty if unknown.
std::string minimum_driver(std::string_view cuda);
/// The driver that shipped with a release, which is the oldest to compile its PTX. Empty if
/// unknown.
std::string paired_driver(std::string_view cuda);
/// "driver 580 or newer", or "a newer driver" for one that is not known.
std::string describe_driver(const std::string& oldest);

uint64_t newest_cuda_major();
/// The releases from the first of this one's major version on, oldest first. Never empty.
std::vector<std::string> cuda_releases_like(std::string_view cuda);

/// Whether that release can no longer compile for a GPU. CUDA 13 has dropped those before Turing.
bool cuda_has_dropped(std::string_view cuda, const Arch& gpu);

/// The first release whose driver can unpack kernels that are compressed with zstd.
inline constexpr std::string_view first_cuda_with_zstd = "12.4";

/// The newest CUDA release that a driver supports in full. Empty if unknown.
std::string cuda_of_driver(std::string_view driver);
/// The CUDA release that introduced a PTX ISA version.
std::string cuda_of_ptx(int major, int minor);

}  // namespace provision
