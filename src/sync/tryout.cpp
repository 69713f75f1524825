#include "sync/tryout.h"

#include "sync/commit.h"

namespace provision {

void Tryout::drop_all_but(const LockedRow& arriving) {
  const Strings needed = each_of(arriving.packages, &LockedPackage::sha256);
  Strings spare;
  for (const auto& [sha256, size] : fetched_) {
    if (!includes(needed, sha256)) spare.push_back(sha256);
  }
  if (spare.empty() || !services_.session.cache.drop_if_alone(spare)) return;
  for (const std::string& sha256 : spare) fetched_.erase(sha256);
}

void Tryout::make_room_for(const LockedRow& arriving) {
  for (const LockedPackage& package : arriving.packages) {
    if (package.kind == LockedPackage::Kind::wheel && !package.sha256.empty() &&
        !services_.session.store.holds(package.sha256))
      fetched_[package.sha256] = package.size;
  }
  uint64_t bytes = 0;
  for (const auto& [sha256, size] : fetched_) bytes += size;
  if (services_.session.cache.is_short_of_room_for(bytes)) drop_all_but(arriving);
}

void Tryout::install(const LockedRow& arriving, const Environment& venv) {
  Session& session = services_.session;
  create_venv(venv);
  Destination destination(session, venv);
  SyncPlan plan(
      services_, venv, arriving,
      {.link_mode = LinkMode::hardlink, .flush = CommitOptions::Flush::never, .partial = true});
  Precompiler precompiler(session, plan);
  commit(session, destination, plan, {.arrivals = fetch(services_, plan, precompiler)});
}

ImportTrial Tryout::trial_with(const LockedRow& row, const fs::path& scratch) {
  const Environment venv = Environment::venv(scratch / "venv", trial_.environment.python);
  const LockedRow arriving = differences_(row);
  make_room_for(arriving);
  try {
    install(arriving, venv);
  } catch (const Error& error) {
    if (!error.is_disk_full()) throw;
    drop_all_but({});
    throw error.with_hint(
        "free some space to try other versions in: `provision cache list` shows what earlier tries "
        "have left, and `provision cache clean NAME` removes it; or choose another --cache-dir");
  }

  ImportTrial trial = trial_;
  trial.layer = venv.purelib;
  trial.installed = Inventory::of(venv).distributions;
  append(trial.installed, trial_.installed);
  return trial;
}

std::optional<Finding> Tryout::again(const LockedRow& row, const Finding& failed) {
  const TempDir scratch = services_.session.cache.scratch();
  return trial_with(row, scratch.path()).again(services_.session, failed);
}

Findings Tryout::of_all(const LockedRow& row, const Findings& failed) {
  const TempDir scratch = services_.session.cache.scratch();
  return trial_with(row, scratch.path()).of_all(services_.session, failed).findings;
}

Findings Tryout::of_all_and_dependents(const LockedRow& row, const Findings& failed) {
  const TempDir scratch = services_.session.cache.scratch();
  ImportTrial trial = trial_with(row, scratch.path());
  const LockedRow arriving = differences_(row);
  const auto arrives = [&](const std::string& name) {
    return find_named(arriving.packages, name) != nullptr;
  };
  for (const LockedPackage& package : row.packages) {
    if (find_named(trial_.installed, package.name) != nullptr &&
        std::ranges::any_of(package.needs, arrives))
      trial.packages.push_back(package.name);
  }
  return those(trial.of_all(services_.session, failed).findings, [&](const Finding& finding) {
    return includes(trial_.packages, finding.package) ||
           (finding.is_broken() && !trial_.again(services_.session, finding));
  });
}

void Tryout::serve(ImportSearchServices& search) {
  search.try_again = std::bind_front(&Tryout::again, this);
  search.try_all = std::bind_front(&Tryout::of_all, this);
  search.settle_on = [this](const LockedRow& row) { make_room_for(differences_(row)); };
}

}  // namespace provision
