#pragma once

// Facts about torch's official builds. Every answer is "unknown" for a release that the table
// does not have, and the binary check then decides.

#include "spec/gpu.h"
#include "spec/version.h"

namespace provision {

/// The CUDA releases that `torch` is known to be published for, oldest first.
Strings torch_cuda_variants(const Version& torch);
/// Every CUDA release that some torch is known to be published for, oldest first.
Strings all_torch_cuda_variants();
/// The variant of PyPI's x86_64 build.
std::string pypi_torch_variant(const Version& torch);
/// Whether that build uses the C++11 ABI. Nothing if the arguments do not settle it.
std::optional<bool> torch_cxx11abi(const Version& torch, std::string_view cuda,
                                   std::string_view platform);
GpuCode torch_gpu_code(const Version& torch, std::string_view cuda, std::string_view platform);

/// Whether a torch release could have been built with this CUDA (a major will do) and Python.
/// Settles spellings such as "torch210". Empty arguments are no evidence.
bool torch_is_plausible(const Version& torch, std::string_view cuda, std::string_view python);
/// Whether this is an NGC container release, such as 25.04, and not a version of torch.
bool is_ngc_release(const Version& torch);

/// torchvision, torchaudio and Triton: they come from where torch does.
bool follows_torch(std::string_view name);
/// Whether that version of a follower was released together with `torch`.
bool released_with_torch(std::string_view name, const Version& version, const Version& torch);

}  // namespace provision
