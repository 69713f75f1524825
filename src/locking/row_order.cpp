#include "locking/row_order.h"

#include "binary/gpu_check.h"
#include "install/inventory.h"
#include "solve/pins.h"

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

}  // namespace

OrConflict<std::vector<Candidate>> rows_to_try(const RowSelector& selector, const Project& project,
                                               const Destination& destination,
                                               const LockServices& services,
                                               const OrderTerms& terms) {
  OrConflict<std::vector<Candidate>> rows = selector.choose(terms.row);
  if (!rows || rows->size() == 1) return rows;
  const auto& environment = destination.environment();
  prefer_full_coverage(*rows, selector.host, services, terms.may_fetch,
                       environment ? State::of(*environment).row : "");
  if (!terms.may_lock()) prefer_locked(*rows, project, terms.offline);
  // Whoever holds to the lock wants that row or an error.
  if (terms.holds_to_lock) rows->resize(1);
  return rows;
}

}  // namespace provision
