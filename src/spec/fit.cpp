#include "spec/fit.h"

namespace provision {
namespace {

using Match = Closeness::Match;

template <class Part>
bool contradict(const Part& a, const Part& b) {
  return !a.empty() && !b.empty() && a != b;
}

template <class Part>
Match match(const Part& build, const Part& row) {
  if (build.empty()) return Match::unstated;
  if (build == row) return Match::equal;
  return refines(build, row) || refines(row, build) ? Match::refines : Match::agrees;
}

int64_t cuda_minor(const Backend& backend) {
  return backend.is_cuda() ? static_cast<int64_t>(backend.version().part(1)) : 0;
}

}  // namespace

std::optional<Part> unfit_part(const Key& build, const Key& row) {
  if (contradict(build.platform, row.platform)) return Part::platform;
  if (contradict(build.python, row.python)) return Part::python;
  if (!torch_agrees(build, row)) return Part::torch;
  if (!agree(build.backend, row.backend)) return Part::backend;
  if (build.cxx11abi && row.cxx11abi && build.cxx11abi != row.cxx11abi) return Part::abi;
  if (build.gpu.empty()) return std::nullopt;
  if (build.gpu.part_for(row.backend).empty()) return Part::vendor;
  const auto served = [&](const Arch& arch) { return build.gpu.runs_on(arch); };
  if (std::ranges::all_of(row.gpu.native, served) && std::ranges::all_of(row.gpu.portable, served))
    return std::nullopt;
  return Part::gpu;
}

Closeness Closeness::of(const Key& build, const Key& row) {
  const Version torch = Version::of(build.torch);
  Closeness closeness{
      .for_any_gpu = row.gpu.empty() && build.gpu.empty(),
      .torch = build.torch_or_higher ? Match::unstated : match(build.torch, row.torch),
      .backend = match(build.backend, row.backend),
      .same_gpus = build.gpu == row.gpu,
      .python = match(build.python, row.python),
      .platform = match(build.platform, row.platform),
      .states_abi = build.cxx11abi.has_value(),
      .torch_minor = torch.part(1),
      .torch_patch = torch.part(2),
      .cuda_nearness = -std::abs(cuda_minor(build.backend) - cuda_minor(row.backend)),
      .targets = build.gpu.native.size() + build.gpu.portable.size()};
  for (const Arch& gpu : row.gpu.native) {
    if (build.gpu.has_native_for(gpu)) ++closeness.native_gpus;
    if (build.gpu.names(gpu)) ++closeness.exact_gpus;
  }
  return closeness;
}

}  // namespace provision
