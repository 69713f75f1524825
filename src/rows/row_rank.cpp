#include "rows/row_rank.h"

#include "spec/torch.h"

namespace provision {
namespace {

int newest_native_target(const Key& key, const GpuHost& host) {
  int newest = 0;
  for (const GpuModel& gpu : host.gpus) {
    for (const Arch& arch : key.gpu.cubin) {
      if (arch.cubin_runs_on(gpu.capability)) newest = std::max(newest, arch.number);
    }
  }
  return newest;
}

RowRank::Standing standing_of(const Alternative& alternative) {
  if (alternative.empty()) return RowRank::Standing::base;
  return alternative.backend.is_cpu() ? RowRank::Standing::cpu_alternative
                                      : RowRank::Standing::other_alternative;
}

/// "NAME" for the variant "NAME/…" of a declared row. Derived rows are all of one group.
std::string group_of(const Row& row) {
  return row.declared ? before(row.name, "/") : "";
}

}  // namespace

RowRank RowRank::of(const Candidate& candidate, const Host& host) {
  const Key& key = candidate.key();
  const Row& row = candidate.row;
  const auto python = std::ranges::find(host.pythons, key.python);
  const Version cuda = key.backend.is_cuda() ? key.backend.version() : Version{};
  const bool driver_unknown = host.gpu.cuda.empty() && host.gpu.driver.empty();
  const auto official_abi = torch_cxx11abi(Version::of(key.torch), key.backend, key.platform);
  return {.names_torch = !key.torch.empty() || !key.backend.empty(),
          .torch_installed = host.torch && !key.torch.empty() &&
                             refines(host.torch->key.torch, key.torch) &&
                             refines(host.torch->key.backend, key.backend),
          .python_present = python != host.pythons.end(),
          .standing = standing_of(row.alternative),
          .portability =
              driver_unknown && row.alternative.empty() ? -static_cast<int64_t>(cuda.part(0)) : 0,
          .torch = Version::of(key.torch),
          .cuda = cuda,
          .exact_torch = refines(key.torch, row.key.torch) || row.key.torch_or_higher,
          .usual_abi = !key.cxx11abi || !official_abi || official_abi == key.cxx11abi,
          .suits_no_gpu = host.gpu.gpus.empty() && key.gpu.empty(),
          .wheels = row.pins.size() - row.to_build().size(),
          .native_target = newest_native_target(key, host.gpu),
          .narrowness = -static_cast<int64_t>(key.gpu.cubin.size()),
          .python_locked = candidate.locked != nullptr && row.pins_leave_python_open(),
          .python_precedence = host.pythons.begin() - python,
          .python = key.python.number()};
}

void sort_best_first(std::vector<const Candidate*>& rows, const Host& host) {
  const auto rank = [&](const Candidate* candidate) { return RowRank::of(*candidate, host); };
  for (auto first = rows.begin(); first != rows.end();) {
    const std::string group = group_of((*first)->row);
    const auto end = std::ranges::find_if(
        first, rows.end(), [&](const Candidate* other) { return group_of(other->row) != group; });
    std::ranges::stable_sort(first, end, std::greater(), rank);
    first = end;
  }
}

}  // namespace provision
