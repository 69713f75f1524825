#include "host/gpu_probe.h"
#include "host/visible_gpus.h"
#include "unit/catch.h"

namespace provision {

TEST_CASE("CUDA_VISIBLE_DEVICES leaves the GPUs that CUDA would see") {
  const std::vector<ListedGpu> all{{{"first", {80}}, "GPU-aa11"},
                                   {{"second", {90}}, "GPU-aa22", {"MIG-bb33"}}};
  const std::vector<std::pair<std::string, Strings>> cases{{"1,0", {"second", "first"}},
                                                           {"", {}},
                                                           {"-1", {}},
                                                           {"0,7,1", {"first"}},
                                                           {"GPU-aa2", {"second"}},
                                                           {"GPU-aa", {}},
                                                           {"MIG-bb33", {"second"}},
                                                           {"MIG-GPU-aa11/1/0", {"first"}}};
  for (const auto& entry : cases) {
    INFO(entry.first);
    Strings names;
    for (const ListedGpu& gpu : visible_gpus(all, entry.first)) names.push_back(gpu.model.name);
    CHECK(names == entry.second);
  }
}

TEST_CASE("the driver's version is read from either kernel module's line") {
  CHECK(driver_in_proc("NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue") ==
        "550.54.15");
  CHECK(
      driver_in_proc("NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65  Release") ==
      "580.65");
  CHECK(driver_in_proc("NVRM version: unknown\nGCC version: 12.2.0").empty());
}

}  // namespace provision
