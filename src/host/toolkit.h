#pragma once

// A CUDA toolkit, and the compiler that its nvcc calls. Those of an image are read, and never run.

#include "spec/gpu.h"
#include "util/environ.h"
#include "util/root.h"

namespace provision {

struct Toolkit {
  fs::path home;
  /// Such as 13.0.
  Version release;

  /// Asks its nvcc. Nothing if it has none that answers.
  static std::optional<Toolkit> at(const fs::path& home, const Root& root = {});
  /// The folder that CUDA_HOME or CUDA_PATH names; empty if neither is set.
  static fs::path named_in(const Variables& variables);
  /// Where torch and FlashInfer look: the named folder, else the nvcc on PATH, else
  /// /usr/local/cuda. It runs nothing, and the folder may hold no toolkit.
  static fs::path home_for(const Variables& variables, const Root& root = {});

  fs::path nvcc() const { return home / "bin/nvcc"; }
  /// The GPUs that it compiles for; empty if it does not say.
  Archs known_targets() const;
  /// Compiles one small kernel, and links it with the runtime and the driver. Returns the first
  /// error, if there is one.
  std::optional<std::string> try_kernel(const Archs& targets, Variables variables,
                                        const fs::path& scratch) const;
};

/// That of CXX, else the usual one on PATH. Empty if there is none.
fs::path cxx_compiler_in(const Variables& variables, const Root& root = {});
/// The major version of the GCC that nvcc would call. Zero if that is another compiler, or if nvcc
/// is told to take any.
int gcc_for_nvcc(const Variables& variables, const Root& root = {});

/// Where a toolkit says which compilers it accepts.
inline constexpr const char* host_config_header = "include/crt/host_config.h";
/// The newest GCC that this header accepts. Zero if it is absent, or does not say.
int newest_gcc_in(const fs::path& header);

/// The first line of a compiler's or a build's output that tells of a cause, and not of what has
/// followed from it. Empty if none does.
std::string first_error_in(const std::string& output);

}  // namespace provision
