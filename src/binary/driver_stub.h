#pragma once

#include <string>

namespace provision {

/// A `libcuda.so` to link against, for machines that have no driver or no such link to it. It
/// defines the functions of this `cuda.h`, so that a linker records the need for `libcuda.so.1`.
/// It has no segments, so no loader takes it for the driver.
std::string driver_stub(std::string_view cuda_header, std::string_view machine);

}  // namespace provision
