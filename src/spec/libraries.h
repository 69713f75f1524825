#pragma once

// Every rule that goes by the name of a shared library.

#include "util/text.h"

namespace provision {

/// One of the toolkit's, such as "libcublas.so.12".
bool is_cuda_library(std::string_view soname);
/// The one without which no CUDA build runs.
bool is_cuda_runtime(std::string_view soname);
/// The CUDA major version that linking to it proves; empty if its own version is another.
std::string cuda_major_of(std::string_view soname);
/// The CUDA major of the runtime that is linked into a file with these constants; empty if none is.
std::string cuda_major_linked_in(std::string_view constants);
/// Linking to it lets a package compile kernels at run time.
bool is_runtime_compiler(std::string_view soname);
/// So does opening one of these by name.
const Strings& gpu_compiler_names();
/// Only the driver supplies it.
bool is_driver_library(std::string_view soname);
/// One of ROCm's, such as "libamdhip64.so.7".
bool is_rocm_library(std::string_view soname);
bool is_oneapi_library(std::string_view soname);
/// ROCm's or oneAPI's.
bool is_other_vendors_library(std::string_view soname);
/// auditwheel gave it a name of its own, as in `libtiff-5df1d27b.so.6`, so only its wheel has it.
bool is_bundled_library(std::string_view soname);
/// Every Linux with a Python has it.
bool is_system_library(std::string_view soname);
/// Whether a symbol version is glibc's or the compiler's, such as "GLIBCXX_3.4.29".
bool is_system_version(std::string_view version);
bool is_python_library(std::string_view soname);
bool is_cxx_library(std::string_view soname);

bool is_torch_library(std::string_view soname);
/// torch loads this file before any other, to bring in its CUDA libraries.
bool is_torch_preload(std::string_view file);
/// The kernels at this path in torch's wheel decide where torch runs.
bool holds_torch_kernels(std::string_view path);

/// `import torch` loads this one.
bool is_torch_module(std::string_view file);
/// `_C_name` is by convention an add-on to `_C`.
bool is_add_on_module(std::string_view file);

/// A library's path without the words that only tell builds of it apart, such as `sm90`, `cu128`,
/// `torch210` and `cpython-312`. Between a CUDA and a CPU build of a `module` Python does not
/// choose by what loads, so there those two words stay.
std::string without_build_words(std::string_view path, bool module);
/// The compute capability that such a word states, as in `_attn_sm89.so`; zero if none does.
int gpu_in_path(std::string_view path);

/// The CUDA version that such a word states, as "128" in `libk_cuda128.so`; empty if none does.
std::string cuda_in_path(std::string_view path);

/// Whether a symbol is one of the driver's, which only libcuda defines.
bool is_driver_symbol(std::string_view name);

/// "libavutil" for "libavutil.so.58".
std::string library_family(std::string_view soname);

/// Who supplies a common system library.
struct SystemPackage {
  /// What people know it as, where that is not its own name: "FFmpeg".
  std::string known_as;
  /// On Debian and Ubuntu. Empty if the library is not in the table.
  std::string package;
};
SystemPackage system_package_of(std::string_view soname);

/// What Python code calls to load a library by hand. With `own`, also what loads only one of the
/// package's own.
Strings loading_calls(bool own);

}  // namespace provision
