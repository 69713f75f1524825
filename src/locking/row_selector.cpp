#include "locking/row_selector.h"

#include "binary/gpu_check.h"
#include "install/inventory.h"
#include "rows/alternatives.h"
#include "session/probe.h"
#include "solve/fixed_packages.h"

namespace provision {
namespace {

bool differ_only_in_pins(const Row& a, const Row& b) {
  Key key = b.key;
  key.gpu = a.key.gpu;
  return key == a.key && a.pins.size() == b.pins.size() &&
         (!a.declared || before(a.name, "/") == before(b.name, "/"));
}

/// That of its worst pin; nothing if one has not been read.
std::optional<double> known_coverage(const Row& row, const Host& host, const Store& store) {
  double least = 1;
  for (const Pin& pin : row.pins) {
    if (pin.key.gpu.empty()) continue;
    const auto binaries = store.known_binaries(pin.sha256);
    if (!binaries) return std::nullopt;
    least = std::min(least, coverage_of(*binaries, host.gpu));
  }
  return least;
}

std::optional<double> coverage_after_fetching(const Candidate& candidate, const Host& host,
                                              const LockServices& services) {
  std::vector<const LockedRow*> known;
  if (candidate.locked != nullptr) known.push_back(candidate.locked);
  try {
    lock_pins(candidate.row, known, services);
  } catch (const Error& error) {
    // The row's own turn will report it, if that comes.
    if (error.code() == Code::failure) throw;
    return std::nullopt;
  }
  return known_coverage(candidate.row, host, services.store);
}

/// A key names a GPU even if few of the build's kernels are for it. So if the best row has such a
/// pin, the rows that differ from it only in their pins are ordered by how fully they serve the
/// host's GPUs. `installed_row` stays first where finding out would take a download.
void prefer_full_coverage(std::vector<Candidate>& rows, const Host& host,
                          const LockServices& services, bool may_fetch,
                          const std::string& installed_row) {
  const auto end = std::ranges::find_if(
      rows, [&](const Candidate& other) { return !differ_only_in_pins(rows[0].row, other.row); });
  if (end - rows.begin() < 2 || host.gpu.gpus.empty()) return;
  const auto installed = std::ranges::find(rows.begin(), end, installed_row,
                                           [](const Candidate& each) { return each.row.name; });
  auto best = rows.begin();
  double fullest = -1;
  for (auto row = rows.begin(); row != end && fullest < 1; ++row) {
    auto coverage = known_coverage(row->row, host, services.store);
    if (!coverage && installed != end) {
      best = installed;
      break;
    }
    if (!coverage && may_fetch) coverage = coverage_after_fetching(*row, host, services);
    if (!coverage && row == rows.begin()) return;
    if (coverage.value_or(-1) <= fullest) continue;
    best = row;
    fullest = *coverage;
  }
  std::rotate(rows.begin(), best, best + 1);
}

/// Where the lock cannot change, a row that it has may stand in for the best one: any when
/// offline, and otherwise one that differs only in a Python that the manifest leaves open.
void prefer_locked(std::vector<Candidate>& rows, const Project& project, bool offline) {
  const auto dropped = [&](const Candidate& candidate) {
    return project.lock.was_dropped(candidate.digest);
  };
  if (!std::ranges::all_of(rows, dropped)) std::erase_if(rows, dropped);
  const Row best = rows[0].row;
  const bool open_python =
      !best.declared && project.manifest.pythons.empty() && best.pins_leave_python_open();
  const auto stands_in = [&](const Candidate& candidate) {
    Key key = candidate.row.key;
    if (open_python) key.python = best.key.python;
    return candidate.locked != nullptr && (offline || (!best.declared && key == best.key));
  };
  const auto found = std::ranges::find_if(rows, stands_in);
  if (found != rows.end()) rows = std::vector{*found};
}

void warn_of_other_python(const PythonWish& wish, const Manifest& manifest,
                          const Destination& destination, Session& session) {
  const auto& environment = destination.environment();
  if (!environment || wish.stated.empty() || wish.stated == environment->python.version ||
      !manifest.pythons.empty() || environment->prefix.filename() != ".venv" ||
      !session.settings.python.empty())
    return;
  session.reporter.warn(fmt::format(
      ".python-version says {}, and {} has Python {}; remove that folder to change it",
      wish.stated.str(), environment->prefix.string(), environment->python.version.str()));
}

}  // namespace

RowSelector RowSelector::of(Session& session, Project& project, const Manifest& manifest,
                            const Destination& destination, RowsFrom from) {
  ProbeScope scope{.image_torch = manifest.keeps_host_torch() ||
                                  std::ranges::any_of(project.lock.rows, &LockedRow::host_torch)};
  RowSelector selector{.from = from,
                       .manifest_name = manifest.name,
                       .glibc_is_open = manifest.glibc.empty(),
                       .terms = {manifest.check.skipped}};
  const PythonWish wish = PythonWish::of(manifest, project.location, session.reporter);
  if (from == RowsFrom::lock) {
    selector.candidates = frozen_candidates(project);
  } else {
    // The image's torch can serve only the image's Python.
    const auto image = scope.image_torch ? find_image(session, destination) : std::nullopt;
    const PythonVersion python =
        image ? image->python.version : python_in_use(session, destination, wish);
    selector.candidates = with_alternatives(candidates_of(session, project, manifest, python));
  }
  for (const Candidate& candidate : selector.candidates)
    add_unique(scope.pythons, candidate.row.key.python);
  selector.host = probe_host(session, destination, scope);
  if (selector.host.fixed_python.empty()) selector.host.wished_python = wish.stated;
  warn_of_other_python(wish, manifest, destination, session);
  selector.probed = selector.host.gpu;
  Reporter silent;
  selector.take_order({}, silent);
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

void RowSelector::take_order(Order wanted, Reporter& reporter) {
  order = std::move(wanted);
  host.gpu = probed;
  if (host.gpu.gpus.empty()) return;
  const GpuModel gpu = host.gpu.gpus[0];
  const auto is_for_others = [&](const Candidate& candidate) {
    const Backend& backend = candidate.row.key.backend;
    return !backend.is_cpu() && !backend.serves(gpu.arch);
  };
  if (!order.row.empty() && std::ranges::all_of(named_by(order.row), is_for_others)) {
    reporter.warn(fmt::format("{} cannot use this host's GPU ({})", order.row, gpu.describe()));
    host.gpu = {};
  } else if (gpu.is_integrated && !choose(order.row)) {
    reporter.info(
        fmt::format("No row is for the integrated GPU ({}), so it is left aside", gpu.describe()));
    host.gpu = {};
  }
}

OrConflict<std::vector<Candidate>> RowSelector::choose(const std::string& row) const {
  const std::vector<Candidate> named = meant_for(host, row.empty() ? candidates : named_by(row));
  OrConflict<std::vector<Candidate>> fitting =
      fitting_rows(named, host, row.empty() ? terms : terms.named(), manifest_name);
  if (!fitting && order.may_lock()) {
    std::vector<Candidate> missing = missing_alternatives(named, host, glibc_is_open);
    if (!missing.empty()) return missing;
  }
  if (!fitting || !row.empty()) return fitting;

  std::vector<Candidate>& rows = *fitting;
  // A lock may have no row for the CPU yet. A torch that is there already stays.
  const Key& best = rows[0].key();
  const bool is_there = host.torch && refines(host.torch->key.backend, best.backend);
  if (order.may_lock() && host.wants_cpu && best.backend.is_cuda() && !is_there) {
    const std::vector<Candidate> missing = missing_alternatives({rows[0]}, host, glibc_is_open);
    rows.insert(rows.begin(), missing.begin(), missing.end());
  }
  return fitting;
}

RowsFrom usual_rows_from(const Project& project) {
  return project.is_sealed_bundle() ? RowsFrom::lock : RowsFrom::manifest;
}

OrConflict<std::vector<Candidate>> RowSelector::rows_to_try(
    const Project& project, const std::optional<Environment>& environment,
    const LockServices& services, bool may_fetch) const {
  OrConflict<std::vector<Candidate>> rows = choose(order.row);
  if (!rows || rows->size() == 1) return rows;
  prefer_full_coverage(*rows, host, services, may_fetch,
                       environment ? State::of(*environment).row : "");
  if (!order.may_lock()) prefer_locked(*rows, project, order.offline);
  // Whoever holds to the lock wants that row or an error.
  if (order.holds_to_lock) rows->resize(1);
  return rows;
}

}  // namespace provision
