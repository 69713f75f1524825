#pragma once

#include "spec/backend.h"
#include "util/environ.h"
#include "util/paths.h"

namespace provision {

/// A toolkit whose nvcc tells its version, and for anything else only notes that it was started,
/// and fails. A source that speaks of CUDA is built with it, to see whether it would really compile
/// any, or is asked for its metadata.
class NvccTrap {
 public:
  /// It claims to be of that CUDA, if it is one.
  NvccTrap(const fs::path& scratch, const Backend& cuda);

  /// What makes a build take it. With `wants_kernels`, also what tells one not to skip them.
  Variables variables(bool wants_kernels) const;
  bool has_sprung() const { return path_exists(home_ / "bin/nvcc.started"); }

 private:
  fs::path home_;
};

}  // namespace provision
