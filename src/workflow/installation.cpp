#include "workflow/installation.h"

#include "check/launch.h"
#include "locking/lock_file.h"
#include "sync/bytecode.h"
#include "sync/commit.h"
#include "sync/side_effects.h"

namespace provision {

Installation::Installation(const Applying& applying, const Attempt& attempt)
    : Applying(applying),
      attempt_(attempt),
      whole_(attempt.row()),
      row_(whole_.with_groups(options.install.groups)),
      changes_lock_(!options.locked && !options.frozen && !queue.unsaved_with(whole_).empty()) {}

RowVerdict Installation::examine(const Site& site) {
  const Project& project = workspace.project;
  if (options.frozen) require_locked_groups(whole_);
  if (changes_lock_ && !options.dry_run) require_writable(project.location.folder);
  InstallOptions install = options.install;
  install.image = site.image;
  install.variables = whole_.variables_in(project.manifest);
  const SyncServices services = workspace.builder.sync_services();
  SyncPlan& plan = plan_.emplace(services, site.environment, row_, install);
  warn_of_side_effects(plan, session_.reporter);

  if (options.dry_run) {
    Candidate candidate = attempt_.candidate;
    candidate.locked = &whole_;
    RowJudge judge(session_, candidate, {install.check, selector.terms.named(), plan.environment});
    prepared_.emplace().verdict = judge.on(selector.host);
  } else {
    announce(plan);
    if (plan.packages.changes_packages()) activity_.emplace(session_.reporter);
    prepared_.emplace(fetch_and_check(services, plan, selector.host));
  }
  return prepared_->verdict;
}

std::optional<Applied> Installation::finish() {
  const SyncPlan& plan = plan_.value();
  Prepared& prepared = prepared_.value();
  Applied applied = Applied::of(plan);
  if (options.dry_run) {
    const RowVerdict& verdict = prepared.verdict;
    if (plan.packages.changes_packages()) warn_of(verdict.findings, session_.reporter);
    applied.findings = findings_json(verdict.findings);
    applied.unread = verdict.unread;
    return applied;
  }

  prepared.accept(session_.reporter);
  applied.findings = prepared.findings;
  // The lock is a part of the change: neither counts unless the test passes and both are written.
  std::unique_ptr<FileUpdate> saved;
  const auto approve = [&] {
    activity_.reset();
    if (options.test) applied.tried = test(plan);
    if (changes_lock_)
      saved = save_rows(workspace.project, queue.to_save_with(whole_), selector.candidates,
                        session_.reporter);
  };
  if (!commit(session_, destination, plan, std::move(prepared), approve)) return std::nullopt;
  if (saved) saved->keep();
  saved.reset();
  if (options.install.bytecode == Bytecode::all)
    compile_installed(plan.environment, session_.threads);
  applied.lock_written = changes_lock_;
  return applied;
}

void Installation::require_locked_groups(const LockedRow& row) const {
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  const Manifest& manifest = workspace.project.manifest;
  for (const std::string& group : options.install.groups) {
    const auto is_missing = [&](const Requirement& requirement) {
      return requirement.applies(markers) && find_named(row.packages, requirement.name) == nullptr;
    };
    const Requirements& wanted = manifest.groups.at(group);
    if (!wanted.empty() && std::ranges::all_of(wanted, is_missing))
      throw Error(Code::stale, fmt::format("{} has nothing of the group {}", row.name, group),
                  "run `provision lock`");
  }
}

/// Says what is about to happen, and refuses what must not.
void Installation::announce(const SyncPlan& sync) {
  const LockedRow& row = sync.row;
  const Plan& plan = sync.packages;
  if (row.packages.empty() && !row.host_torch)
    session_.reporter.warn(fmt::format("{} lists no packages", workspace.project.manifest.name));
  if (plan.changes_packages()) {
    require_writable(sync.environment.purelib);
    session_.reporter.info(
        fmt::format("Using {} on this host ({})", row.name, selector.host.describe()));
    if (const LockedRow* base = attempt_.candidate.base) {
      for (const std::string& line : describe_substitutes(*base, row))
        session_.reporter.info(fmt::format("  It has {}", line));
    }
  }
  if (includes(plan.names(Plan::Action::install), "torch")) mind_existing_torch(row);
  for (const Plan::Item& item : plan.items) {
    if (item.damage.empty()) continue;
    session_.reporter.warn(fmt::format("{} has {} missing or changed, such as {}; mending it",
                                       item.package->name, counted(item.damage.size(), "file"),
                                       item.damage[0].path));
  }
}

void Installation::mind_existing_torch(const LockedRow& row) {
  const auto& own = selector.host.torch;
  if (own && own->key.is_snapshot() && !own->key.is_nightly() && !options.install.reinstall &&
      options.row.empty() && !torch_agrees(own->key, row.key)) {
    throw Conflict(fmt::format("this environment has torch {}, a snapshot such as NGC's, which "
                               "matches only itself; {} would replace it",
                               own->version, row.name),
                   "keep it with torch = \"host\" and wheels built for it, use another --env, or "
                   "pass --reinstall to replace it");
  }
  if (own || session_.store.holds(find_named(row.packages, "torch")->sha256)) return;
  const auto image = find_image(session_, destination);
  if (!image || image->python.version != row.key.python ||
      !torch_agrees(image->torch.key, row.key) || !agree(image->torch.key.backend, row.key.backend))
    return;
  session_.reporter.note(
      fmt::format("{} already has torch {}. To reuse it, pass --system, or set torch = "
                  "\"host\" in the row",
                  image->python.executable.string(), image->torch.version));
}

/// Returns what was tried. A failure tries no other row, since the test may be long and may
/// have side effects.
Strings Installation::test(const SyncPlan& plan) {
  const Project& project = workspace.project;
  const std::string& command = project.manifest.check.test;
  Environment environment = plan.environment;
  environment.variables[Destination::under_test] = environment.prefix;
  try {
    session_.reporter.info("Trying the packages");
    Trials trials = try_row(session_, environment, selector.host, plan.row,
                            plan.options.check.required, plan.options.check.skipped);
    if (const auto failure = trials.failure()) throw Error(*failure);
    if (command.empty()) return trials.tried;
    run_test_command(command, environment, project.location.folder, session_);
    trials.tried.push_back(command);
    return trials.tried;
  } catch (const Error&) {
    if (plan.packages.changes_packages()) session_.reporter.info("Rolling back");
    throw;
  }
}

}  // namespace provision
