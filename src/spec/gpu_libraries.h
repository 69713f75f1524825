#pragma once

#include <map>

#include "spec/backend.h"
#include "spec/requirement.h"

namespace provision {

/// An entry of gpu_libraries.toml, which explains the fields.
struct GpuLibrary {
  /// As users write it.
  std::string name;
  /// By major version of CUDA or ROCm, and for the CPU.
  std::map<Backend, Requirements> flavours;
  Requirements beside_torch;
  std::string source;
  Strings platforms;
  Strings stated_extras;
  Strings stated_packages;
  Strings gpu_packages;
  Strings cpu_packages;
  std::string gpu_code;
  std::vector<std::pair<Requirement, Strings>> opens;
  std::string devices;

  static const std::vector<GpuLibrary>& all();
  /// The one that a package is, or is a flavour or a GPU part of. Null if there is none.
  static const GpuLibrary* of(const std::string& package);

  bool serves(const std::string& platform) const {
    return platforms.empty() || includes(platforms, platform);
  }
  /// Empty if it has none for that backend.
  Requirements flavour_for(const Backend& backend) const;
  /// The major versions that it has a flavour for and that agree with a backend, the oldest first.
  Backends majors_for(const Backend& backend) const;
  /// What to write in order to have it on the CPU in every row. Empty if it cannot run there.
  std::string cpu_spelling() const;
  bool is_gpu_package(const std::string& package) const;
  /// Whether a requirement of the manifest's chooses a flavour of it.
  bool is_stated_by(const Requirement& requirement) const;
  /// Whether a release of it is from before it had a flavour for any CUDA.
  bool predates_flavours(const Version& version) const;
  bool is_gpu_code(const std::string& package, const Version& version,
                   const std::string& file) const;
  Strings opened_by(const std::string& package, const Version& version) const;
};

/// Whether it is there only for the GPU, as cupy-cuda12x and JAX's plug-ins are.
bool is_gpu_package(const std::string& package);
/// What such a package is for: ROCm if its name says so, and else a CUDA.
Backend backend_of_gpu_package(const std::string& package);
/// These names, and those that they may have in a row.
Strings with_flavours(Strings names);

/// The CUDA major of a release of NVIDIA's libraries, their bindings or a GPU package, where its
/// name or version shows that. Empty otherwise.
Backend cuda_of_release(const std::string& name, const Version& version);
/// The CUDA majors that these requirements have such a package for, under any marker.
Backends cuda_majors_in(const Requirements& requirements);
/// The CUDA major that a package's requirements show. Empty if they show none, or several.
Backend only_cuda_in(const Requirements& requirements);
/// Whether it only reserves its name, as `cudf-cu13` 0.0.0a0 does.
bool is_placeholder(const std::string& name, const Version& version);

}  // namespace provision
