#pragma once

// Facts about torch's official builds. Every answer is "unknown" for a release that the table
// does not have, and the binary check then decides.

#include <array>

#include "spec/backend.h"
#include "spec/gpu.h"
#include "spec/python_version.h"
#include "spec/version.h"

namespace provision {

inline constexpr const char* pytorch_index_url = "https://download.pytorch.org/whl";

/// Every series of torch 2 in the table, such as "2.10", oldest first.
Strings known_torch_series();
/// The CUDA releases that `torch` is known to be published for, oldest first.
Backends torch_cuda_variants(const Version& torch);
/// Every CUDA release that some torch is known to be published for, oldest first.
Backends all_torch_cuda_variants();
/// The ROCm releases that `torch` is known to be published for, or else that any is. The newest is
/// first.
Backends torch_rocm_variants(const Version& torch = {});
/// Whether the folder of that variant has ROCm as packages, and not inside its torch.
bool has_rocm_packages(const Backend& variant);
/// Whether some official build is known to have kernels for this GPU of AMD's.
bool some_rocm_torch_serves(const Arch& gpu);
/// The major versions of torch's CUDA releases, with the newest first.
Backends cuda_majors();
/// The variant of PyPI's x86_64 build.
Backend pypi_torch_variant(const Version& torch);
/// Whether that build uses the C++11 ABI. Nothing if the arguments do not settle it.
std::optional<bool> torch_cxx11abi(const Version& torch, const Backend& backend,
                                   std::string_view platform);
GpuCode torch_gpu_code(const Version& torch, const Backend& backend, std::string_view platform);
/// False only if that build is known to have no kernels for the GPU.
bool torch_may_run_on(const Version& torch, const Backend& backend, std::string_view platform,
                      const Arch& gpu);
/// GPUs that some CUDA 12 builds serve and others do not: the oldest and the newest kind.
inline constexpr std::array<Arch, 2> gpus_that_divide_cuda12{Arch{70}, Arch{120}};

/// Whether a torch release could have been built with this CUDA (a major will do) and Python.
/// Settles spellings such as "torch210". Empty arguments are no evidence.
bool torch_is_plausible(const Version& torch, const Backend& backend, const PythonVersion& python);
/// Whether this is an NGC container release, such as 25.04, and not a version of torch.
bool is_ngc_release(const Version& torch);

/// Whether its headers refuse any standard before C++20.
bool torch_needs_cxx20(const Version& torch);

}  // namespace provision
