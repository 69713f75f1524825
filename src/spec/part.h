#pragma once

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
  // Only of a search for builds.
  unlisted,
  nearest_pin,
  nearest_build,
  unpublished,
  not_on_index,
  held_back,
  public_builds
};

}  // namespace provision
