#pragma once

// Packages that compile CUDA kernels at first use, and what they need for that.

#include "binary/checked_package.h"
#include "check/policy.h"
#include "install/environment.h"

namespace provision {

/// Where an environment that has these packages gets a toolkit of its own; empty if it gets none.
/// An nvcc that has only come along with something else must not hide a whole toolkit of the
/// host's.
fs::path toolkit_home_for(const PackageVersions& packages, const Environment& environment,
                          const CheckPolicy& policy);

/// By the table, or by the CUDA sources that it ships and the code that calls a compiler.
bool compiles_at_first_use(const CheckedPackage& package);

/// What an environment, once it is active, offers such packages.
class Compilers {
 public:
  /// Runs nothing unless the shell names a toolkit and the environment has its own.
  explicit Compilers(const Environment& environment);

  /// Changes when one of the programs does.
  std::string digest() const;
  /// Whether a package compiles for these GPUs, or the environment has a toolkit for its user's
  /// sake.
  bool are_needed_by(const std::vector<CheckedPackage>& packages, const GpuHost& gpu) const;
  /// What is missing, for the first of `packages` that needs it. They may have yet to be installed.
  Findings findings(const std::vector<CheckedPackage>& packages, const GpuHost& gpu) const;
  /// Compiles and links a small kernel for these GPUs, where that is needed. What is missing for it
  /// is then no mere doubt, unless there are prebuilt kernels. Adds to `tried` if it works.
  Findings try_kernel(const std::vector<CheckedPackage>& packages, const GpuHost& gpu,
                      const fs::path& scratch, Strings& tried) const;

 private:
  std::vector<cause::CannotCompile> lacks_of_toolkit(
      const std::vector<CheckedPackage>& packages) const;

  Root root_;
  Variables variables_;
  /// The toolkit that is found, and whether that is the environment's own.
  fs::path home_;
  bool is_own_ = false;
  std::string python_;
  bool has_python_headers_ = false;
};

/// Why an nvcc with this `host_config.h` has no compiler to call; nothing if it has one.
std::optional<cause::CannotCompile> lack_of_host_compiler(const Variables& variables,
                                                          const fs::path& header,
                                                          const Root& root = {});

/// An image is for a GPU even where none is named.
bool expects_gpu(const Root& root, const GpuHost& gpu);

/// A Python that has yet to be downloaded comes with them.
bool has_headers(const Python& python);

}  // namespace provision
