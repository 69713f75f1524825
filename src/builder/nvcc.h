#pragma once

#include "spec/key.h"
#include "util/environ.h"
#include "util/resources.h"

namespace provision {

struct Toolchain {
  fs::path nvcc;
  /// "13.0".
  std::string cuda;

  /// The nvcc of CUDA_HOME, PATH or /usr/local/cuda. Throws an incompatible error unless it
  /// exists, has the major version of `torch_cuda`, and knows every target.
  static Toolchain require(const Variables& overrides, const Backend& torch_cuda,
                           const GpuCode& targets);

  /// What tells torch's extension builder, and packages with their own switches, what to compile.
  Variables variables(const GpuCode& targets) const;
};

/// How many compilers may run at once without one being killed for memory.
unsigned compile_jobs(const Resources& resources);

/// Reads a TORCH_CUDA_ARCH_LIST such as "8.0;9.0a+PTX".
GpuCode parse_arch_list(std::string_view text);

/// What tells a build which GPUs it is for.
Variables target_variables(const GpuCode& targets);

}  // namespace provision
