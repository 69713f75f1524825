#pragma once

#include "host/toolkit.h"
#include "install/environment.h"
#include "spec/key.h"
#include "util/error.h"
#include "util/resources.h"

namespace provision {

/// What a build needs of a toolkit.
struct CudaBuild {
  std::string package;
  /// That of its torch or its row; empty if any will do.
  Backend cuda;
  GpuCode targets;
  /// The user's own for this build, which may name a toolkit or a compiler.
  Variables variables;
};

/// The toolkit that a build in this environment gets. Throws a conflict unless it exists, has the
/// right major version, and compiles a small kernel for every target. `why_none_of_ours` is told if
/// the host has none either.
Toolkit require_toolkit(const CudaBuild& build, const Environment& environment,
                        const std::optional<Error>& why_none_of_ours, const fs::path& scratch);

/// What tells torch's extension builder, and packages with their own switches, what to compile
/// with.
Variables toolkit_variables(const Toolkit& toolkit);

/// How many compilers may run at once without one being killed for memory.
unsigned compile_jobs(const Resources& resources);

/// The variables in which torch's builds look for NVIDIA's GPUs, and for AMD's.
inline constexpr const char* arch_list = "TORCH_CUDA_ARCH_LIST";
inline constexpr const char* gfx_list = "PYTORCH_ROCM_ARCH";

/// Reads either, such as "8.0;9.0a+PTX" or "gfx90a:xnack+;gfx942".
GpuCode parse_arch_list(std::string_view text);

/// What tells a build which GPUs it is for.
Variables target_variables(const GpuCode& targets);

}  // namespace provision
