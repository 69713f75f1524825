#pragma once

#include "binary/findings.h"

namespace provision {

/// Something that the check found about one package.
struct Issue {
  std::string package;
  /// A sentence that follows the package's name.
  std::string text;
  std::string hint;
  /// False where the package may work all the same.
  bool certain = true;
};

/// The GPUs to run on, and what is known of their driver.
struct GpuHost {
  std::vector<GpuModel> gpus;
  std::string driver;
  /// The newest CUDA release that the driver supports.
  std::string cuda;
};

/// Why `code` cannot run on the host, as in "has kernels for sm_90a only". Empty if it can.
/// `ptx_cuda` is the CUDA release of its PTX, where known.
std::string gpu_misfit(const GpuCode& code, const std::string& ptx_cuda, const GpuHost& host);

/// What to do about `misfit`, a result of gpu_misfit.
std::string gpu_remedy(const std::string& package, const std::string& misfit);

/// Judges a package's GPU code, library by library.
std::vector<Issue> check_gpu_code(const std::string& package, const Findings& findings,
                                  const GpuHost& host);

}  // namespace provision
