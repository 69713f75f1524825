#pragma once

// Every rule that goes by the name of a package. Names are normalised.

#include <map>

#include "spec/gpu.h"
#include "spec/version.h"

namespace provision {

/// Whether this package holds CUDA libraries for torch, such as "nvidia-cublas-cu12".
bool is_cuda_package(std::string_view name);
/// "12" for "nvidia-cublas-cu12" or "cupy-cuda12x"; empty if the name states none.
std::string cuda_major_in_name(std::string_view name);
/// Whether it is one of NVIDIA's Python bindings, which a newer torch also needs.
bool is_cuda_binding(std::string_view name);
/// Whether its version is that of the CUDA release that a torch which requires it is built with.
bool states_cuda_release(std::string_view name);
/// Whether its major version is that of the CUDA which it is for.
bool has_version_of_cuda(std::string_view name);
/// Whether this package of NVIDIA's is also of use, or is merely brought along, where no driver
/// runs its CUDA: the compiler, and NCCL, which XGBoost opens only for several GPUs.
bool needs_no_driver(std::string_view name);
/// Whether its builds for different CUDA majors have the same file names, so that only one can be
/// installed.
bool is_same_for_each_cuda(std::string_view name);
/// "nvidia-cudnn" for "nvidia-cudnn-cu12".
std::string without_cuda_major(std::string_view name);
/// What brings one of the toolkit's libraries for this CUDA major, as requirements. Empty if
/// nothing is known to.
Strings suppliers_of(std::string_view soname, const std::string& major);

/// The same for a header, such as "cublas_v2.h".
std::string supplier_of_header(std::string_view header, const std::string& major);

/// torchvision and torchaudio: only a build from torch's own index folder suits that torch.
bool is_torch_companion(std::string_view name);
/// The name of the Triton that CUDA builds of torch ask for.
inline constexpr std::string_view plain_triton = "triton";
/// Triton, under any of the names that torch has asked for it by.
bool is_triton(std::string_view name);
/// The companions and Triton: they come from where torch does.
bool follows_torch(std::string_view name);
/// torch, its CUDA libraries and any Triton: the pins that a build against torch also gets.
bool comes_with_torch(std::string_view name);
/// The series of torch, such as 2.10, that a version is made for. Some of torch's own libraries
/// do not require it, or require it too loosely. Nothing for other packages.
std::optional<Specifier> torch_series_for(std::string_view name, const Version& version);

/// Whether its `.dev` versions are nightlies, which their index soon deletes.
bool has_nightlies(std::string_view name);

bool is_pip(std::string_view name);
/// Removing one of these would leave the user with no way to put it back.
bool is_spared_installer(std::string_view name);
/// pip and wheel, which are in an environment without anybody having asked for them.
bool is_installer_tool(std::string_view name);
/// What its module may be called, in lower case, such as `yaml` for pyyaml.
Strings likely_modules(std::string_view name);
/// Names that are often typed, and so often mistyped.
Strings common_package_names();
/// The package that is meant by this name of its module, such as scikit-learn by `sklearn`. Empty
/// for other names.
std::string package_of_module(const std::string& name);
/// The familiar name that is at most `most_edits` away, or that the module of this name belongs to.
/// Empty if there is none.
std::string likely_name(const std::string& name, const Strings& familiar, size_t most_edits);
/// Whether this file that runs when Python starts is a well-known part of such releases.
bool is_familiar_startup_file(std::string_view name, std::string_view version,
                              std::string_view file);
/// Whether wheels ship a top-level module of this name by mistake, as they do `tests`.
bool is_stray_module(std::string_view name);
/// Whether packages ship their own spellings of this file, which only marks a namespace.
bool is_namespace_marker(std::string_view path);

/// Whether a package's wheels on PyPI are known to be of no use without a GPU, which saves reading
/// them.
bool is_known_to_need_gpu(std::string_view name);

/// Some projects publish several editions under different names, with the same files. Each has
/// all that those of its family with a lower rank have.
struct Edition {
  std::string family;
  int rank = 0;
  bool is_for_gpu = false;

  /// Of no family, for any other package.
  static Edition of(std::string_view name);
  bool holds(const Edition& other) const { return family == other.family && rank > other.rank; }
};

bool triton_serves(const Version& triton, const Arch& arch);

/// Whether a variable tells packages where to keep their caches, settings and logins.
bool names_own_folder(std::string_view variable);

/// What tells packages that have their own switches to compile, and for which GPUs.
std::map<std::string, std::string> package_build_variables(const GpuCode& targets);

}  // namespace provision
