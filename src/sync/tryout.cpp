#include "sync/tryout.h"

#include "sync/commit.h"

namespace provision {

ImportTrial Tryout::trial_with(const LockedRow& row, const fs::path& scratch) {
  Session& session = services_.session;
  const Environment venv = Environment::venv(scratch / "venv", trial_.environment.python);
  create_venv(venv);
  Destination destination(session, venv);
  const LockedRow arriving = differences_(row);
  SyncPlan plan(
      services_, venv, arriving,
      {.link_mode = LinkMode::hardlink, .flush = CommitOptions::Flush::never, .partial = true});
  Precompiler precompiler(session, plan);
  commit(session, destination, plan, {.arrivals = fetch(services_, plan, precompiler)});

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
}

}  // namespace provision
