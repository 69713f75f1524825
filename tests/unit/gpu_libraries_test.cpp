#include "spec/gpu_libraries.h"

#include "embedded/gpu_libraries.toml.h"
#include "prebuilt/catalogue.h"
#include "spec/libraries.h"
#include "spec/packages.h"
#include "unit/catch.h"
#include "util/toml.h"

namespace provision {

TEST_CASE("the table of GPU libraries has only fields that are read") {
  const Strings known = words(
      "cuda11 cuda12 cuda13 rocm7 rocm10 cpu beside-torch source platforms stated-extras "
      "stated-packages "
      "gpu-packages cpu-packages gpu-code opens devices");
  for (const Toml& table : parse_toml(embedded::gpu_libraries_toml, "the table").items) {
    for (const Toml& field : table.items) CHECK(includes(known, field.name));
  }
}

TEST_CASE("each CUDA flavour leads back to its library, and is for its own CUDA") {
  for (const GpuLibrary& library : GpuLibrary::all()) {
    for (const auto& [backend, flavour] : library.flavours) {
      if (!backend.is_cuda()) continue;
      CHECK(GpuLibrary::of(flavour.at(0).name) == &library);
      const Backends shown = cuda_majors_in(flavour);
      CHECK((shown.empty() || shown == Backends{backend}));
    }
    CHECK((library.source.empty() ||
           find_named(Catalogue::built_in().sources, library.source) != nullptr));
    for (const auto& [range, names] : library.opens) {
      CHECK(GpuLibrary::of(range.name) == &library);
      CHECK(std::ranges::all_of(names, is_cuda_library));
    }
  }
}

TEST_CASE("a release shows its CUDA by its name or its version") {
  const auto cuda = [](const char* name, const char* version) {
    return cuda_of_release(name, Version::of(version)).str();
  };
  CHECK(cuda("nvidia-cudnn-cu13", "9.1") == "13");
  CHECK(cuda("cupy-cuda12x", "14.2") == "12");
  CHECK(cuda("cuda-bindings", "12.9.4") == "12");
  // cuFFT 12 is CUDA 13's.
  CHECK(cuda("nvidia-cufft", "12.0").empty());
  CHECK(cuda("nixl-cu13", "1.0").empty());
}

TEST_CASE("a library of the toolkit's has a supplier for each CUDA") {
  CHECK(suppliers_of("libcublasLt.so.13", "13") == Strings{"nvidia-cublas", "nvidia-cublas==13.*"});
  CHECK(suppliers_of("libcudnn.so.9", "13").at(0) == "nvidia-cudnn-cu13");
  CHECK(suppliers_of("libcudnn.so.8", "12").at(1) == "nvidia-cudnn-cu12==8.*");
  CHECK(suppliers_of("libcutensor.so.2", "12").empty());
}

TEST_CASE("only a package for CUDA is taken for a placeholder") {
  CHECK(is_placeholder("cudf-cu13", Version::of("0.0.0a0")));
  CHECK(is_placeholder("nvidia-cuda-runtime-cu13", Version::of("0.0.1")));
  CHECK_FALSE(is_placeholder("tiny", Version::of("0.0.1")));
  CHECK_FALSE(is_placeholder("kernels-cu12", Version::of("0.0.2")));
}

}  // namespace provision
