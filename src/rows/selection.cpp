#include "rows/selection.h"

#include "rows/row_rank.h"
#include "spec/key_scanner.h"

namespace provision {
namespace {

constexpr size_t most_listed = 30;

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
  const auto needs_gpu = [](const Candidate* candidate) {
    return candidate->key().backend.is_cuda() || !candidate->key().gpu.empty();
  };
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
  std::vector<Candidate> ordered;
  for (const Candidate* row : rows) ordered.push_back(*row);
  return ordered;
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
  const auto select = [&](const auto& matches) {
    std::vector<Candidate> found;
    std::ranges::copy_if(candidates, std::back_inserter(found), matches);
    return found;
  };
  std::vector<Candidate> found = select([&](const Candidate& candidate) {
    return candidate.row.name == name || candidate.row.name.starts_with(name + "/");
  });
  if (!found.empty()) return found;
  try {
    const Key wanted = parse_key(name);
    found = select([&](const Candidate& candidate) { return refines(candidate.key(), wanted); });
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
