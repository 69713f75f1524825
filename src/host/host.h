#pragma once

#include "spec/gpu.h"
#include "spec/key.h"
#include "util/files.h"
#include "util/json.h"
#include "util/root.h"

namespace provision {

struct InstalledTorch {
  /// As torch/version.py has it: "2.10.0+cu128".
  std::string version;
  /// torch, CUDA variant and C++ ABI.
  Key key;
  fs::path site;
  /// That of NGC's container, by which wheels name its torch; empty for any other torch.
  std::string ngc_release;
};

/// The first torch in these site-packages folders, read without importing it.
std::optional<InstalledTorch> find_torch(const std::vector<fs::path>& sites, const Root& root = {});

/// The facts that rows are matched against: a plain value, which a file can stand in for.
struct Host {
  std::string platform;
  std::string glibc;
  GpuHost gpu;
  /// `--gpu none` was given: a CPU is wanted, rather than no GPU having been found.
  bool wants_cpu = false;
  /// The Python that the target environment has or `--python` names; then no other will do.
  PythonVersion fixed_python;
  /// That of the project's `.python-version`, unless another is fixed.
  PythonVersion wished_python;
  /// The versions that are present, the one in use first.
  PythonVersions pythons;
  /// The torch in the target environment.
  std::optional<InstalledTorch> torch;
  /// The torch that `torch = "host"` would keep, and the version of its Python.
  std::optional<InstalledTorch> image_torch;
  PythonVersion image_python;

  /// Whether the key is for a GPU, and this names none to hold it to.
  bool leaves_gpu_open_for(const Key& key) const {
    return key.is_for_gpu() && gpu.gpus.empty() && !wants_cpu;
  }

  /// "NVIDIA B200, sm_100, driver 580.65, Python 3.12".
  std::string describe() const;
  Json to_json() const;
  /// Replaces the facts that a `probe --json` file states. Throws a usage error if it is not one.
  void override_with(const Json& facts, const std::string& file);
  /// Applies `--gpu` values: models, `sm90`, `gfx942`, `xpu` or `none`.
  void override_gpus(const Strings& values);
  void override_driver(const std::string& version);
};

std::string this_machine();

}  // namespace provision
