#pragma once

#include "binary/finding.h"
#include "project/lock.h"

namespace provision {

/// What could mend a finding. `apply` makes limits of these, and `doctor --fix` a repair.
struct Remedy {
  enum class Kind {
    none,
    /// The same version of `package` again.
    reinstall,
    /// A version that meets `requirement`.
    requirement,
    /// Another build of `package`, or another torch for this build.
    torch,
    /// The same, where it is the CUDA that differs.
    cuda,
    /// A build of `package` that has working code for this GPU.
    gpu,
    /// torch itself is the fault: a build of it for this driver and these GPUs.
    torch_for_host,
    /// `package` is a GPU library's name, and its flavour for this host is wanted.
    flavour,
    /// The folders of NVIDIA's libraries on LD_LIBRARY_PATH.
    reach,
    /// A CUDA toolkit in the environment, with ninja.
    toolkit,
    /// Versions that only trying can find, among `moves_for`. If `requirement` is set, that package
    /// has to be there first.
    versions
  };

  Kind kind = Kind::none;
  std::string package;
  std::string requirement;
  /// The CUDA major that the build is for, if that shows.
  std::string cuda;
  /// The same packages for another CUDA may not have the fault.
  bool depends_on_cuda = false;
  /// Requirements that bring the libraries which that build lacks.
  Strings suppliers;
};

Remedy remedy_for(const Finding& finding);

/// Another version of `package`, to suit the one that stays `beside` it.
struct VersionMove {
  std::string package;
  std::string beside;
  /// The failure does not point to it.
  bool is_guess = false;

  bool operator==(const VersionMove& other) const {
    return package == other.package && beside == other.beside;
  }
};

/// For a failed import, the likeliest first.
std::vector<VersionMove> moves_for(const Finding& finding, const LockedRow& row);

}  // namespace provision
