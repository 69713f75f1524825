#include "builder/compiler_wrappers.h"

#include <fmt/format.h>

#include "builder/nvcc.h"
#include "embedded/narrow_nvcc.sh.h"
#include "util/replacement.h"

namespace provision {
namespace {

std::string stated_or(const Variables& variables, const char* name, const std::string& fallback) {
  const std::string stated = value_in(variables, name);
  return stated.empty() ? fallback : stated;
}

fs::path write_wrapper(fs::path path, const std::string& text) {
  write_atomically(path, text, Durable::no);
  File::open_read(path).set_mode(0755);
  return path;
}

}  // namespace

void raise_standard_to_cxx20(const fs::path& scratch, Variables& variables) {
  // Both compilers take the last standard that they are given.
  variables["CXX"] = write_wrapper(
      scratch / "wrappers/c++",
      fmt::format("#!/bin/sh\nexec {} \"$@\" -std=c++20\n", stated_or(variables, "CXX", "c++")));
  variables["NVCC_APPEND_FLAGS"] =
      trim("-std=c++20 " + stated_or(variables, "NVCC_APPEND_FLAGS", ""));
}

void keep_to_listed_gpus(const fs::path& scratch, Variables& variables) {
  const std::string list = stated_or(variables, "TORCH_CUDA_ARCH_LIST", "");
  const GpuCode gpus = parse_arch_list(list);
  // PTX, or a name such as "Hopper", asks for more than these.
  if (gpus.empty() || !gpus.portable.empty() || gpus.native.size() != words(list, "; ,").size())
    return;
  Strings numbers;
  for (const Arch& gpu : gpus.native) {
    for (int number = gpu.number / 10 * 10; number <= gpu.number; ++number)
      numbers.push_back(std::to_string(number));
  }
  const std::string nvcc = stated_or(variables, "PYTORCH_NVCC", "\"$CUDA_HOME/bin/nvcc\"");
  const std::string script =
      replace_all(embedded::narrow_nvcc_sh, "__TARGETS__", join(numbers, " "));
  // torch puts this into a shell's command line.
  variables["PYTORCH_NVCC"] = shell_quote(
      write_wrapper(scratch / "wrappers/nvcc", replace_all(script, "__NVCC__", nvcc)).native());
}

}  // namespace provision
