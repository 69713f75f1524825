#pragma once

// Whether a build suits a row, and how well.

#include "spec/key.h"
#include "spec/tags.h"

namespace provision {

/// What it is that does not fit. rows/mismatch.cpp has the words for each.
enum class Part {
  // In the order in which a file is examined, so that a later one means a nearer miss.
  system,
  platform,
  python,
  python_tags,
  requires_python,
  label,
  upload_time,
  glibc,
  placeholder,
  sdist,
  yanked,
  version,
  torch,
  torch_version,
  requires_torch,
  backend,
  abi,
  vendor,
  gpu,
  gpu_dropped,
  kernels,
  fixed,
  binaries,
  fault,
  lock,
  dependency,
  // Only of a row.
  build,
  unbuilt,
  pins_glibc,
  no_host_torch,
  ngc,
  driver,
  torch_kernels,
  cpu,
  no_alternative,
  // Only of a search for builds.
  unlisted,
  nearest_pin,
  nearest_build,
  unpublished,
  not_on_index,
  held_back,
  public_builds
};

/// The first part of a build's key that rules it out for a row. Nothing if the build fits.
std::optional<Part> unfit_part(const Key& build, const Key& row);
inline bool fits(const Key& build, const Key& row) {
  return !unfit_part(build, row);
}

/// Orders the builds that fit a row. Greater is better, and an earlier field counts for more.
struct Closeness {
  enum class Match { unstated, agrees, refines, equal };

  /// A row that names no GPU is better served by a build that runs on all of them.
  bool for_any_gpu = false;
  Match torch = Match::unstated;
  Match backend = Match::unstated;
  /// How many of the row's GPUs it has machine code for, and how many it was compiled for.
  int native_gpus = 0;
  int exact_gpus = 0;
  bool same_gpus = false;
  Match python = Match::unstated;
  Match platform = Match::unstated;
  bool states_abi = false;
  uint64_t torch_minor = 0;
  uint64_t torch_patch = 0;
  /// Zero for the row's own CUDA minor, and less for each one further away.
  int64_t cuda_nearness = 0;
  size_t targets = 0;

  static Closeness of(const Key& build, const Key& row);
  auto operator<=>(const Closeness&) const = default;
};

}  // namespace provision
