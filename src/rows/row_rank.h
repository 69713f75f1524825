#pragma once

#include "host/host.h"
#include "rows/row.h"

namespace provision {

/// Which of the rows that fit a host is taken. Greater is better, and an earlier field counts for
/// more.
struct RowRank {
  bool names_torch = false;
  /// The environment has this torch already.
  bool torch_installed = false;
  bool python_present = false;
  /// A CPU alternative is there only when it is wanted. Others are for when their base row fails.
  enum class Standing { other_alternative, base, cpu_alternative } standing = Standing::base;
  /// With the driver unknown, the older CUDA major runs on more hosts, whatever its torch.
  int64_t portability = 0;
  Version torch;
  Version cuda;
  /// Its pins were built with this very patch of torch.
  bool exact_torch = false;
  /// Its ABI is that of the official build, or is not stated.
  bool usual_abi = false;
  /// Neither it nor the host has a GPU.
  bool suits_no_gpu = false;
  /// How many pins it has, beside those that are still to be built.
  size_t wheels = 0;
  /// The newest target whose machine code a GPU of the host runs.
  int native_target = 0;
  /// Less for each target: a build for fewer GPUs is the more specific.
  int64_t narrowness = 0;
  /// Where the pins leave Python open, the lock's choice stands.
  bool python_locked = false;
  /// Zero for the Python in use, and less for each one further down the host's list.
  int64_t python_precedence = 0;
  Version python;

  static RowRank of(const Candidate& candidate, const Host& host);
  auto operator<=>(const RowRank&) const = default;
};

/// Declared rows keep their order, and only the variants of one of them are ranked.
void sort_best_first(std::vector<const Candidate*>& rows, const Host& host);

}  // namespace provision
