#pragma once

#include <map>
#include <string_view>

#include "spec/gpu.h"

namespace provision {

/// The GPU code in one library's `.nv_fatbin` section, which holds about one container for each
/// source file.
struct Fatbin {
  /// How many containers hold each set of targets.
  std::map<GpuCode, uint64_t> containers;
  /// The CUDA release whose driver can compile all the PTX. Empty if there is none.
  std::string ptx_cuda;

  /// Reads only headers, which are never compressed. Throws an integrity error if they overrun.
  static Fatbin parse(std::string_view section);

  /// Every target that any container has.
  GpuCode all_targets() const;
  /// The containers that serve a GPU, as a share of those that serve the best-served one.
  double share(int gpu, bool with_ptx) const;
  /// Whether more than a stray helper kernel runs on a GPU.
  bool serves(int gpu, bool with_ptx = true) const;
  /// The targets whose GPUs it serves.
  GpuCode served_targets() const;
};

}  // namespace provision
