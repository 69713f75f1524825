#include "host/toolkit.h"
#include "prebuilt/catalogue.h"
#include "spec/kernels.h"
#include "spec/toolkit_parts.h"
#include "unit/catch.h"

namespace provision {

TEST_CASE("the first error of a build is the cause, and not what follows from it") {
  const std::string python = "Traceback (most recent call last):\n    raise RuntimeError(text)\n";
  CHECK(first_error_in("a.cu(3): warning: unused\na.cu(9): error: bad\nRuntimeError: failed") ==
        "a.cu(9): error: bad");
  CHECK(first_error_in(python + "OSError: no home\nerror: exit status 1") == "OSError: no home");
  CHECK(first_error_in("[1/2] nvcc -Werror a.cu\nnvcc fatal   : Unsupported gpu architecture") ==
        "nvcc fatal   : Unsupported gpu architecture");
  CHECK(first_error_in("running build_ext\ncopying error.py").empty());
}

TEST_CASE("an nvcc makes a toolkit only with parts of its own release") {
  const auto release = [](const char* nvcc, const char* nvvm, const char* runtime) {
    return toolkit_release_among({{"nvidia-cuda-nvcc", Version::of(nvcc)},
                                  {"nvidia-nvvm", Version::of(nvvm)},
                                  {"nvidia-cuda-runtime", Version::of(runtime)}})
        .str();
  };
  CHECK(release("13.0.88", "13.0.88", "13.0.96") == "13.0");
  CHECK(release("13.5.79", "13.5.79", "13.2.86").empty());
  CHECK(release("13.0.88", "13.5.79", "13.0.96").empty());
  // That wheel has only ptxas.
  CHECK(toolkit_release_among({{"nvidia-cuda-nvcc-cu12", Version::of("12.8.93")},
                               {"nvidia-cuda-runtime-cu12", Version::of("12.8.90")}})
            .empty());
}

TEST_CASE("a release of CUDA has its own archives, and a bare major the newest") {
  CHECK(archives_release(Version::of("12.1")) == "12.1.1");
  CHECK(archives_release(Version::of("12")) == "12.9.1");
  CHECK(archives_release(Version::of("10.2")).empty());
}

TEST_CASE("the catalogue has a source for every package of prebuilt kernels") {
  for (const KernelFacts& facts : KernelFacts::all()) {
    if (!facts.prebuilt) continue;
    const KernelFacts::Prebuilt& prebuilt = *facts.prebuilt;
    Strings parts{prebuilt.for_all, prebuilt.for_each + "90a"};
    for (const auto& [major, name] : prebuilt.by_major) parts.push_back(name);
    for (const std::string& part : parts) {
      INFO(part);
      CHECK(std::ranges::any_of(Catalogue::built_in().sources, [&](const SourceSpec& source) {
        return includes(prebuilt.sources, source.name) && source.may_hold(part);
      }));
    }
  }
}

}  // namespace provision
