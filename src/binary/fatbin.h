#pragma once

#include <map>
#include <string_view>

#include "spec/gpu.h"

namespace provision {

/// The GPU code of one library. Its `.nv_fatbin` section holds about one container for each source
/// file, and each of HIP's bundles counts as one too.
struct Fatbin {
  /// How many containers hold each set of targets.
  std::map<GpuCode, uint64_t> containers;
  /// The CUDA release whose driver can compile all the PTX. Empty if there is none.
  std::string ptx_cuda;
  /// The targets of the images that any driver can unpack. The others are compressed with zstd.
  GpuCode without_zstd;
  /// Part of it is in a format that is not known here, and may serve any GPU.
  bool partly_unread = false;

  /// Of `.nv_fatbin`. Reads only headers, which are never compressed. Throws an integrity error if
  /// they overrun.
  static Fatbin parse(std::string_view section);

  bool empty() const { return containers.empty() && !partly_unread; }
  /// Every target that any container has.
  GpuCode all_targets() const;
  /// The containers that serve a GPU, as a share of those that serve the best-served one of its
  /// vendor.
  double share(const Arch& gpu) const;
};

}  // namespace provision
