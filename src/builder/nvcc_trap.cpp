#include "builder/nvcc_trap.h"

#include <fmt/format.h>

#include "spec/cuda.h"
#include "spec/packages.h"
#include "util/files.h"
#include "util/replacement.h"

namespace provision {

NvccTrap::NvccTrap(const fs::path& scratch, const Backend& cuda) : home_(scratch / "no-cuda") {
  const Version release =
      cuda.is_cuda() ? cuda.version() : Version::of(std::to_string(newest_cuda_major()));
  const fs::path nvcc = home_ / "bin/nvcc";
  write_atomically(nvcc,
                   fmt::format("#!/bin/sh\n"
                               "case $* in -V | --version)\n"
                               "  echo 'Cuda compilation tools, release {0}.{1}, V{0}.{1}.0'\n"
                               "  exit 0 ;;\n"
                               "esac\n"
                               ": >\"$0.started\"\n"
                               "exit 1\n",
                               release.part(0), release.part(1)),
                   Durable::no);
  File::open_read(nvcc).set_mode(0755);
}

Variables NvccTrap::variables(bool wants_kernels) const {
  Variables all = wants_kernels ? package_build_variables({}) : Variables{};
  all["CUDA_HOME"] = all["CUDA_PATH"] = home_;
  all["CUDACXX"] = all["PYTORCH_NVCC"] = home_ / "bin/nvcc";
  return all;
}

}  // namespace provision
