#include "rows/selection.h"

#include "spec/key_scanner.h"
#include "spec/torch.h"

namespace provision {
namespace {

constexpr size_t most_listed = 30;

/// Which of the rows that fit a host is taken. Greater is better, and an earlier field counts for
/// more.
struct RowRank {
  bool names_torch = false;
  /// The environment has this torch already.
  bool torch_installed = false;
  /// The project's files ask for this Python.
  bool python_wished = false;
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

int newest_native_target(const Key& key, const GpuHost& host) {
  int newest = 0;
  for (const GpuModel& gpu : host.gpus) {
    for (const Arch& arch : key.gpu.native) {
      if (arch.runs_on(gpu.arch)) newest = std::max(newest, arch.number);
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
          .python_wished = key.python == host.wished_python,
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
          .narrowness = -static_cast<int64_t>(key.gpu.native.size()),
          .python_locked = candidate.locked != nullptr && row.pins_leave_python_open(),
          .python_precedence = host.pythons.begin() - python,
          .python = key.python.number()};
}

/// Declared rows keep their order, and only the variants of one of them are ranked.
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

Error nothing_fits(const std::vector<Candidate>& candidates, const Host& host,
                   const FitTerms& terms, const std::string& heading) {
  std::vector<std::pair<const Candidate*, Mismatches>> misses;
  size_t width = 0;
  for (const Candidate& candidate : candidates)
    misses.emplace_back(&candidate,
                        mismatches_of(candidate, host, {terms.unchecked, terms.groups}));
  std::ranges::stable_sort(
      misses, [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  const size_t hidden = misses.size() - std::min(misses.size(), most_listed);
  misses.resize(misses.size() - hidden);
  for (const auto& [candidate, found] : misses) width = std::max(width, candidate->row.name.size());
  Strings report;
  for (const auto& [candidate, found] : misses) {
    for (const Mismatch& mismatch : found)
      report.push_back(fmt::format("{:{}}   {}",
                                   &mismatch == found.data() ? candidate->row.name : "", width,
                                   mismatch.describe()));
  }
  if (hidden > 0)
    report.push_back(fmt::format("and {} more; `provision explain` lists them", hidden));
  Strings fixes;
  if (!misses.empty()) {
    for (const Mismatch& mismatch : misses[0].second) add_unique(fixes, mismatch.fix());
  }
  return Conflict{
      fmt::format("{} this host ({})\n\n{}", heading, host.describe(), indent(join(report, "\n"))),
      join(fixes, "; ")};
}

/// With no GPU in sight, this may be an image build for any of the rows.
void require_unambiguous(const std::vector<Candidate>& rows, const Host& host) {
  const auto present = [&](const Candidate& candidate) {
    return includes(host.pythons, candidate.key().python);
  };
  const bool by_python = !rows[0].row.declared && std::ranges::any_of(rows, present);
  // The first row of each kind of hardware, in the order of their backends' names.
  std::map<Backend::Kind, std::string> kinds;
  std::map<GpuCode, std::string> gpu_sets;
  for (const Candidate& candidate : rows) {
    const Key& key = candidate.key();
    if (by_python && !present(candidate)) continue;
    if (!key.backend.empty()) kinds.emplace(key.backend.kind(), candidate.row.name);
    if (!key.gpu.empty()) gpu_sets.emplace(key.gpu, candidate.row.name);
  }
  Strings names;
  for (const auto& [kind, name] : kinds) {
    if (kinds.size() > 1) add_unique(names, name);
  }
  for (const auto& [gpus, name] : gpu_sets) {
    if (gpu_sets.size() > 1) add_unique(names, name);
  }
  if (names.empty()) return;
  throw Error(Code::usage,
              fmt::format("this host shows no GPU, and rows for different hardware fit it: {}",
                          join_some(names, 6)),
              "name the GPU that the environment is for with --gpu (such as --gpu h100, or --gpu "
              "none for a CPU), or choose with --row");
}

void put_stand_ins_last(std::vector<const Candidate*>& rows, const Host& host) {
  const auto needs_gpu = [](const Candidate* candidate) { return candidate->key().is_for_gpu(); };
  // A row that is declared for this host goes before what was derived from another.
  const auto stands_in = [all = rows](const Candidate* candidate) {
    const Row& row = candidate->row;
    const auto is_base = [&](const Candidate* other) { return other->row.name == row.base_name(); };
    return row.declared && !row.alternative.empty() &&
           (row.alternative.backend.is_cpu() || std::ranges::none_of(all, is_base));
  };
  std::ranges::stable_partition(rows, std::not_fn(stands_in));
  if (host.wants_cpu && !std::ranges::all_of(rows, needs_gpu)) {
    // A CPU alternative's base row stays behind it, for packages that load only beside CUDA's
    // torch.
    const auto for_gpus = std::ranges::stable_partition(rows, std::not_fn(needs_gpu));
    const std::string base = rows[0]->row.base_name();
    const auto is_not_base = [&](const Candidate* other) { return other->row.name != base; };
    rows.erase(std::remove_if(for_gpus.begin(), rows.end(), is_not_base), rows.end());
  }
}

}  // namespace

std::vector<Candidate> best_first(const std::vector<Candidate>& candidates, const Host& host,
                                  const FitTerms& terms) {
  std::vector<const Candidate*> rows;
  for (const Candidate& candidate : candidates) {
    if (mismatches_of(candidate, host, terms).empty()) rows.push_back(&candidate);
  }
  sort_best_first(rows, host);
  if (!terms.is_named) put_stand_ins_last(rows, host);
  return each_of(rows, [](const Candidate* row) { return *row; });
}

OrConflict<std::vector<Candidate>> fitting_rows(const std::vector<Candidate>& candidates,
                                                const Host& host, const FitTerms& terms,
                                                const std::string& manifest) {
  std::vector<Candidate> rows = best_first(candidates, host, terms);
  if (rows.empty()) {
    return nothing_fits(candidates, host, terms,
                        terms.is_named ? fmt::format("the chosen row of {} does not fit", manifest)
                                       : fmt::format("no row of {} fits", manifest));
  }
  if (terms.is_named) rows.resize(1);
  if (host.gpu.gpus.empty() && !host.wants_cpu) require_unambiguous(rows, host);
  return rows;
}

std::vector<Candidate> rows_named(const std::vector<Candidate>& candidates,
                                  const std::string& name) {
  std::vector<Candidate> found =
      those(candidates, [&](const Candidate& candidate) { return candidate.row.is_called(name); });
  if (!found.empty()) return found;
  try {
    const Key wanted = parse_key(name);
    found = those(candidates,
                  [&](const Candidate& candidate) { return refines(candidate.key(), wanted); });
  } catch (const Error&) {
    found.clear();  // It is no key either.
  }
  if (!found.empty()) return found;
  Strings names;
  for (const Candidate& candidate : candidates) names.push_back(candidate.row.name);
  throw Error(Code::usage, fmt::format("there is no row `{}`{}", name, did_you_mean(name, names)),
              fmt::format("the rows are {}", join_some(names, most_listed)));
}

Error names_several_rows(const std::string& name, size_t count, const std::string& example) {
  return {Code::usage, fmt::format("`{}` names {} rows", name, count),
          fmt::format("give one in full, such as {}", example)};
}

const Candidate* nearest_miss(const std::vector<Candidate>& candidates, const Host& host) {
  const auto nearest =
      std::ranges::min_element(candidates, [&](const Candidate& a, const Candidate& b) {
        return mismatches_of(a, host).size() < mismatches_of(b, host).size();
      });
  return nearest == candidates.end() ? nullptr : &*nearest;
}

std::optional<Error> conflict_after_locking(const Candidate& candidate, const Host& host,
                                            const FitTerms& terms, const std::string& manifest) {
  if (mismatches_of(candidate, host, terms.named()).empty()) return std::nullopt;
  return nothing_fits({candidate}, host, terms, fmt::format("a row of {} does not fit", manifest));
}

}  // namespace provision
