#include "builder/nvcc_trap.h"

#include "spec/packages.h"
#include "util/files.h"
#include "util/replacement.h"

namespace provision {

NvccTrap::NvccTrap(const fs::path& scratch) : home_(scratch / "no-cuda") {
  const fs::path nvcc = home_ / "bin/nvcc";
  write_atomically(nvcc, "#!/bin/sh\n: >\"$0.started\"\nexit 1\n", Durable::no);
  File::open_read(nvcc).set_mode(0755);
}

Variables NvccTrap::variables(bool wants_kernels) const {
  Variables all = wants_kernels ? package_build_variables({}) : Variables{};
  all["CUDA_HOME"] = all["CUDA_PATH"] = home_;
  all["CUDACXX"] = all["PYTORCH_NVCC"] = home_ / "bin/nvcc";
  return all;
}

}  // namespace provision
