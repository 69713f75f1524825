#include "solve/locker.h"

#include "solve/row_locker.h"

namespace provision {
namespace {

/// Gives more leeway after an impasse. False, with nothing changed, if that could not help.
using Relaxation = bool (*)(Leeway& leeway, const Impasse& impasse, const LockServices& services);

/// A derived row's torch is the one that a pin was built with, and any patch of it would do.
bool take_any_patch(Leeway& leeway, const Impasse& /*impasse*/, const LockServices& /*services*/) {
  Row& row = leeway.request.row;
  const std::string series = row.key.torch_series();
  if (row.declared || row.host_torch || find_named(row.pins, "torch") != nullptr ||
      row.key.is_snapshot() || series.empty() || row.key.torch == series)
    return false;
  row.key.torch = series;
  return true;
}

/// PyTorch's folders may have older torches with the row's CUDA.
bool look_in_every_folder(Leeway& leeway, const Impasse& impasse, const LockServices& services) {
  if (!impasse.open_torch) return false;
  IndexClient& index = services.index_client;
  bool has_more = false;
  const auto compare = [&] {
    has_more = published_torches(*impasse.open_torch, index, Search::everywhere).size() >
               published_torches(*impasse.open_torch, index, Search::until_best).size();
  };
  if (leeway.request.is_spare) {
    compare();
  } else if (!index.survives_pytorch_index(compare)) {
    services.reporter.get().warn(
        fmt::format("only PyPI's torches were tried: {}", index.pytorch_failure().value().what()));
  }
  if (has_more) leeway.reach = Search::everywhere;
  return has_more;
}

/// A CUDA that the manifest states is worth the risk of a wheel for another. One of ours is not.
bool stop_presuming_cuda(Leeway& leeway, const Impasse& impasse, const LockServices& /*services*/) {
  if (!impasse.has_presumed || leeway.request.is_cuda_ours()) return false;
  leeway.presumes_cuda = false;
  return true;
}

/// In the order in which they are tried. Each keeps what those before it have given.
constexpr std::array<Relaxation, 3> relaxations{take_any_patch, look_in_every_folder,
                                                stop_presuming_cuda};

}  // namespace

OrConflict<LockedRow> lock_row(const LockRequest& request, const Manifest& manifest,
                               const LockServices& services) {
  Leeway leeway{request};
  Either<LockedRow, Impasse> answer = try_to_lock(leeway, manifest, services);
  if (answer) return std::move(*answer);
  Error conflict = answer.why().conflict;
  for (const Relaxation relax : relaxations) {
    if (!relax(leeway, answer.why(), services)) continue;
    answer = try_to_lock(leeway, manifest, services);
    if (answer) return std::move(*answer);
    // The user is told about the row as it was asked for.
    if (leeway.request.row.key == request.row.key) conflict = answer.why().conflict;
  }
  return conflict;
}

}  // namespace provision
