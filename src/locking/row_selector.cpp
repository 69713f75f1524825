#include "locking/row_selector.h"

#include "rows/alternatives.h"
#include "session/probe.h"

namespace provision {
namespace {

bool uses_host_torch(const Manifest& manifest, const Lock& lock) {
  return manifest.host_torch || std::ranges::any_of(manifest.rows, &DeclaredRow::host_torch) ||
         std::ranges::any_of(lock.rows, &LockedRow::host_torch);
}

}  // namespace

RowSelector RowSelector::of(Session& session, Project& project, const Manifest& manifest,
                            const Destination& destination, RowsFrom from) {
  if (from == RowsFrom::lock && project.lock.rows.empty())
    throw Error(Code::stale,
                fmt::format("{} does not exist, or has no rows", project.location.lock_name()),
                "run `provision lock`");

  ProbeScope scope{.image_torch = uses_host_torch(manifest, project.lock)};
  RowSelector selector{.from = from,
                       .manifest_name = manifest.name,
                       .glibc_is_open = manifest.glibc.empty(),
                       .terms = {manifest.check.skipped}};
  if (from == RowsFrom::lock) {
    selector.candidates = frozen_candidates(project);
  } else {
    // The image's torch can serve only the image's Python.
    const auto image = scope.image_torch ? find_image(session, destination) : std::nullopt;
    const PythonVersion python =
        image ? image->python.version : python_in_use(session, destination);
    selector.candidates = with_alternatives(candidates_of(session, project, manifest, python));
  }
  for (const Candidate& candidate : selector.candidates)
    add_unique(scope.pythons, candidate.row.key.python);
  selector.host = probe_host(session, destination, scope);
  return selector;
}

std::vector<Candidate> RowSelector::named_by(const std::string& row) const {
  try {
    return rows_named(candidates, row);
  } catch (const Error&) {
    std::vector<Candidate> unlocked = alternatives_named(candidates, row);
    if (from == RowsFrom::lock || unlocked.empty()) throw;
    return unlocked;
  }
}

OrConflict<std::vector<Candidate>> RowSelector::choose(const std::string& row) const {
  const std::vector<Candidate> named = meant_for(host, row.empty() ? candidates : named_by(row));
  OrConflict<std::vector<Candidate>> fitting =
      fitting_rows(named, host, row.empty() ? terms : terms.named(), manifest_name);
  if (!fitting && may_add_rows) {
    std::vector<Candidate> missing = missing_alternatives(named, host, glibc_is_open);
    if (!missing.empty()) return missing;
  }
  if (!fitting || !row.empty()) return fitting;

  std::vector<Candidate>& rows = *fitting;
  // A lock may have no row for the CPU yet. A torch that is there already stays.
  const Key& best = rows[0].key();
  const bool is_there = host.torch && refines(host.torch->key.backend, best.backend);
  if (may_add_rows && host.wants_cpu && best.backend.is_cuda() && !is_there) {
    const std::vector<Candidate> missing = missing_alternatives({rows[0]}, host, glibc_is_open);
    rows.insert(rows.begin(), missing.begin(), missing.end());
  }
  return fitting;
}

RowsFrom usual_rows_from(const Project& project) {
  return project.is_sealed_bundle() ? RowsFrom::lock : RowsFrom::manifest;
}

}  // namespace provision
