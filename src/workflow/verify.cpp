#include "workflow/verify.h"

#include "check/launch.h"
#include "sync/bytecode.h"
#include "sync/commit.h"

namespace provision {
namespace {

Candidate row_in_use(const RowSelector& selector, const Environment& environment,
                     const std::string& asked) {
  const std::string name = asked.empty() ? State::of(environment).row : asked;
  for (const Candidate& candidate : selector.candidates) {
    if (candidate.row.name == name) return candidate;
  }
  return selector.best(asked);
}

/// Compares a package with its own RECORD.
std::vector<Damage> damage_by_record(const Distribution& distribution, unsigned threads) {
  Receipt receipt{.files = distribution.recorded_files()};
  std::erase_if(receipt.files, [](const FileEntry& file) { return file.sha256.empty(); });
  return inspect_files(distribution, receipt, Comparison::hashes, threads).damage;
}

void add_damage(const std::string& package, const std::vector<Damage>& damage,
                std::vector<Difference>& differences) {
  for (const Damage& file : damage)
    differences.push_back({package, file.path,
                           file.kind == Damage::Kind::missing ? Difference::Kind::missing
                                                              : Difference::Kind::changed});
}

void add_unreadable_bytecode(SyncPlan& plan) {
  std::vector<const Distribution*> staying;
  for (const Plan::Item& item : plan.packages.items) {
    if (item.action == Plan::Action::keep || item.action == Plan::Action::adopt)
      staying.push_back(item.present);
  }
  for (const SpoiledBytecode& file : unreadable_bytecode(plan.environment, staying))
    add_unique(plan.spoiled_bytecode, file);
}

std::vector<Difference> differences_in(const SyncPlan& plan, unsigned threads) {
  std::vector<Difference> differences;
  for (const Plan::Item& item : plan.packages.items) {
    const std::string& name = item.package->name;
    if (item.action != Plan::Action::install) {
      add_damage(name, item.damage, differences);
    } else if (item.present == nullptr) {
      differences.push_back({name, "", Difference::Kind::not_installed});
    } else if (!item.present->receipt && item.present->version == item.package->version) {
      add_damage(name, damage_by_record(*item.present, threads), differences);
      differences.push_back({name, "", Difference::Kind::unproven});
    } else {
      differences.push_back({name, "", Difference::Kind::other_build});
    }
  }
  for (const Distribution* distribution : plan.packages.surplus)
    differences.push_back({distribution->name, "", Difference::Kind::not_in_lock});
  for (const SpoiledBytecode& file : plan.spoiled_bytecode) {
    const fs::path path = fs::path(file.path).lexically_relative(plan.environment.purelib);
    differences.push_back({file.package, path, Difference::Kind::changed});
  }
  for (const NewFile& file : lost_venv_files(plan.environment))
    differences.push_back({"venv", file.target, Difference::Kind::missing});
  // Links follow from packages, so they are worth telling of only where those are right.
  Changes toolkit;
  if (differences.empty()) plan.change_toolkit({}, toolkit);
  for (const NewFile& file : toolkit.additions) {
    differences.push_back(
        {"nvcc", file.target,
         path_exists(file.target) ? Difference::Kind::changed : Difference::Kind::missing});
  }
  if (plan.row.host_torch && !find_torch(plan.environment.visible_sites()))
    differences.push_back({"torch", "", Difference::Kind::not_installed});
  return differences;
}

}  // namespace

const char* Difference::describe() const {
  switch (kind) {
    case Kind::missing:
      return "missing";
    case Kind::changed:
      return "changed";
    case Kind::not_installed:
      return "not installed";
    case Kind::other_build:
      return "another build is installed";
    case Kind::not_in_lock:
      return "not in the lock";
    case Kind::unproven:
      break;
  }
  return "not shown to be the locked build";
}

Verified verify(Workspace& workspace, const VerifyOptions& options) {
  Session& session = workspace.session;
  Destination destination = workspace.destination(Destination::Access::write);
  const Environment& environment = destination.require(Code::stale);
  if (!options.repair) destination.require_no_losses(Code::stale);
  destination.expose_losses();
  const RowSelector selector = workspace.selector(destination, RowsFrom::lock);
  const Candidate candidate = row_in_use(selector, environment, options.row);
  InstallOptions install = options.install;
  const State state = State::of(environment);
  install.groups = state.groups;
  install.projects = state.projects;
  install.gpus = state.gpus;
  const LockedRow row =
      candidate.locked->with_groups(state.groups, state.projects).for_gpus(state.gpus);

  install.comparison = Comparison::hashes;
  const CheckPolicy asked = options.install.check.for_project(workspace.project);
  install.check = asked;
  // What the last apply took on trust stays so, except that `--import` puts it to the test.
  append(install.check.skipped, state.skipped);
  sort_unique(install.check.skipped);
  install.check.nvcc = row.nvcc_in(workspace.project.manifest);
  install.sets_toolkit = false;
  if (row.host_torch) install.image = find_image(session, destination);
  SyncServices services = workspace.builder.sync_services();
  // A copy of the project is held to its receipt, since the project itself need not be there.
  services.identity_of = [usual = services.identity_of](const LockedPackage& package,
                                                        const Key& key,
                                                        const std::string& installed) {
    return package.is_copied ? installed : usual(package, key, installed);
  };
  SyncPlan plan(services, environment, row, install);
  add_unreadable_bytecode(plan);
  Verified verified{row.name, row.packages.size(), differences_in(plan, session.threads)};
  if (!verified.differences.empty() && !options.repair) return verified;

  // No hash covers the host's own torch, so it is held to the key.
  if (row.host_torch) require_host_torch(candidate, selector.host);
  Prepared prepared = fetch_and_check(services, plan, selector.host);
  prepared.accept(session.reporter);
  verified.findings = prepared.findings;
  if (!verified.differences.empty()) {
    commit(session, destination, plan, std::move(prepared));
    verified.repaired = true;
  }

  require_startup(plan.environment);
  if (!options.import) return verified;
  Strings required = asked.required;
  append(required, row.editable_names());
  const ImportTrial trial =
      trial_of_row(session, plan.environment, selector.host, row, required, asked.skipped);
  Trials trials = trial.of_all(session);
  try_libraries_of_pins(session, trial, selector.host, row, trials);
  if (const auto refusal = refusal_of(trials, &Finding::is_broken)) throw Error(*refusal);
  warn_of(trials.findings, session.reporter);
  for (const Json& finding : findings_json(trials.findings)) verified.findings.push_back(finding);
  verified.tried = trials.tried;
  return verified;
}

}  // namespace provision
