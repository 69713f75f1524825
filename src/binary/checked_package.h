#pragma once

#include "binary/binaries.h"
#include "binary/loader.h"
#include "binary/module_name.h"
#include "spec/gpu_libraries.h"

namespace provision {

/// A package of the environment to be.
struct CheckedPackage {
  std::string name;
  std::string version;
  Binaries binaries;
  /// Where its files can be read now, and which they are. Never null.
  fs::path root;
  const FileEntries* files = nullptr;
  /// The site-packages folder that they will be in.
  fs::path site;
  /// False for a package that is there only to supply libraries.
  bool judged = false;
  bool pinned = false;
  /// It was linked against a toolkit that is no part of it, so it has no run path to its libraries.
  bool is_own_build = false;

  /// The CUDA major that its name or version shows.
  Backend cuda() const { return cuda_of_release(name, Version::of(version)); }
  /// Whether this file is what a GPU library loads to use a GPU.
  bool has_as_gpu_code(const std::string& file) const {
    const GpuLibrary* library = GpuLibrary::of(name);
    return library != nullptr && library->is_gpu_code(name, Version::of(version), file);
  }
  /// Whether it is there for its kernels. Others that hold some may well be used on the CPU.
  bool is_for_gpu() const {
    return pinned || name == "torch" || binaries.links_torch() || is_gpu_package(name);
  }
};

struct CheckHost {
  Loader::Options loader;
  /// Empty when checking for no machine in particular. System libraries are then taken as given.
  fs::path python;
  PythonVersion python_version;
  fs::path prefix;
  std::string glibc;
  GpuHost gpu;
  /// GLIBC_TUNABLES allows what glibc 2.41 forbids.
  bool allows_executable_stack = false;
  /// The variable that keeps the driver from using machine code, or PTX; empty if none does.
  std::string forbids_cubin;
  std::string forbids_ptx;
  /// Only torch is there beside the package, so other libraries are taken as given.
  bool lacks_dependencies = false;
  /// That of the environment's torch; empty if it has none.
  Backend torch_backend;

  /// Its CUDA major; empty if it has none.
  std::string torch_cuda() const {
    return torch_backend.is_cuda() ? torch_backend.shortened(1).str() : "";
  }
  /// Whether it is for one machine or image, whose libraries can be looked at.
  bool is_particular() const { return !python.empty(); }
  /// Whether there is a GPU, and its driver cannot run this CUDA major.
  bool is_too_old_for(const std::string& cuda) const {
    return !gpu.cuda_part().gpus.empty() && !gpu.driver_runs(Version::of(cuda));
  }
  /// Whether this Python's `import` would consider a file of this name.
  bool can_import(const std::string& file) const {
    return is_importable(file, python_version, loader.machine);
  }
};

}  // namespace provision
