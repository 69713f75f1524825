#pragma once

#include "binary/checked_package.h"
#include "binary/finding.h"

namespace provision {

/// Why `code` cannot run on the host; nothing if it can. `ptx_cuda` is the CUDA release of its
/// PTX, where known.
std::optional<Cause> kernel_fault(const GpuCode& code, const std::string& ptx_cuda,
                                  const GpuHost& host);

/// A GPU of the host that a release, or its build with this code, is known not to work on.
std::optional<cause::UnsupportedGpu> unsupported_gpu(const std::string& package,
                                                     const Version& version, const GpuCode& code,
                                                     const GpuHost& host);

/// How fully the kernels serve the worst-served GPU, from 0 to 1. It is 1 if little is missing.
double coverage_of(const Binaries& binaries, const GpuHost& host);

/// Judges a package's GPU code, library by library.
Findings check_gpu_code(const CheckedPackage& package, const CheckHost& host);

}  // namespace provision
