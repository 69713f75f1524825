#pragma once

#include "binary/finding.h"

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
    gpu
  };

  Kind kind = Kind::none;
  std::string package;
  std::string requirement;
  /// The CUDA major that the build is for, if that shows.
  std::string cuda;
  /// The same packages for another CUDA may not have the fault.
  bool depends_on_cuda = false;
};

Remedy remedy_for(const Finding& finding);

}  // namespace provision
