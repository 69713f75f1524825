#include "workflow/installation.h"

#include "check/launch.h"
#include "locking/lock_file.h"
#include "sync/bytecode.h"
#include "sync/commit.h"
#include "sync/consent.h"
#include "sync/side_effects.h"
#include "workflow/row_imports.h"

namespace provision {

Installation::Installation(const Applying& applying, const Attempt& attempt)
    : Applying(applying),
      attempt_(attempt),
      whole_(attempt.row()),
      row_(whole_.with_groups(options.install.groups, options.install.projects)
               .for_gpus(selector.host.gpu.archs())),
      changes_lock_(!options.locked && !options.frozen && !queue.unsaved_with(whole_).empty()),
      why_no_imports_(why_no_imports(options, workspace.project)) {}

RowVerdict Installation::examine(const Site& site) {
  const Project& project = workspace.project;
  if (options.frozen && !project.lacks_own()) require_locked_groups(whole_);
  if (auto refusal = refusal_to_replace_torch(row_, selector.host);
      refusal && !options.install.reinstall && options.row.empty())
    return {.refusal = std::move(refusal)};
  if (changes_lock_ && !options.dry_run)
    require_writable(project.location.lock_path().parent_path());
  InstallOptions install = options.install;
  install.image = site.image;
  install.gpus = selector.host.gpu.archs();
  install.is_on_trial = options.test || why_no_imports_.empty();
  install.may_move = selector.order.may_lock();
  install.check.nvcc = whole_.nvcc_in(project.manifest);
  if (!install.only_restores) install.variables = whole_.variables_in(project.manifest);
  const SyncServices services = workspace.builder.sync_services();
  SyncPlan& plan = plan_.emplace(services, site.environment, row_, install);
  warn_of_side_effects(plan, session_.reporter);

  if (options.dry_run) {
    vet_plan(services, plan);
    Candidate candidate = attempt_.candidate;
    candidate.locked = &whole_;
    RowJudge judge(session_, candidate,
                   {install.check, selector.terms.named(), plan.environment, nullptr,
                    selector.host.gpu.archs()});
    prepared_.emplace().verdict = judge.on(selector.host);
  } else {
    announce(plan);
    if (destination.environment() || install.flush == CommitOptions::Flush::now)
      session_.store.expect_flush();
    if (plan.packages.changes_packages()) activity_.emplace(session_.reporter);
    prepared_.emplace(fetch_and_check(services, plan, selector.host));
  }
  return prepared_->verdict;
}

Either<std::optional<Applied>, RowVerdict> Installation::finish() {
  const SyncPlan& plan = plan_.value();
  Prepared& prepared = prepared_.value();
  Applied applied = Applied::of(plan);
  applied.why_no_imports = why_no_imports_;
  if (options.dry_run) {
    const RowVerdict& verdict = prepared.verdict;
    if (plan.packages.changes_packages()) warn_of(verdict.findings, session_.reporter);
    applied.findings = findings_json(verdict.findings);
    applied.unread = verdict.unread;
    return std::optional(applied);
  }

  prepared.accept(session_.reporter);
  applied.findings = prepared.findings;
  // The lock is a part of the change: neither counts unless all has passed and both are written.
  std::unique_ptr<FileUpdate> saved;
  const auto approve = [&, checked = prepared.digest] {
    activity_.reset();
    if (applied.why_no_imports.empty()) import_packages(checked, applied);
    if (options.test) run_test(applied);
    if (changes_lock_)
      saved = save_rows(workspace.project, queue.to_save_with(whole_), selector.candidates,
                        session_.reporter);
  };
  const OrConflict<bool> done = or_conflict(
      [&] { return commit(session_, destination, plan, std::move(prepared), approve); });
  if (rejection_) return *rejection_;
  if (!or_throw(done)) return std::optional<Applied>();
  if (saved) saved->keep();
  saved.reset();
  if (options.install.bytecode == Bytecode::all)
    compile_installed(plan.environment, session_.threads);
  applied.lock_written = changes_lock_;
  if (applied.changes_variables && !plan.environment.library_folders().empty())
    session_.reporter.note(
        "some packages find NVIDIA's libraries only through LD_LIBRARY_PATH, so start Python with "
        "`provision run`, or activate the environment anew");
  if (plan.environment.toolkit_home() !=
          plan.environment.with(plan.old_state.variables).toolkit_home() &&
      !plan.environment.toolkit_home().empty())
    session_.reporter.note(
        "this environment has its own nvcc; programs find it under `provision run`, or once the "
        "environment is activated anew");
  return std::optional(applied);
}

void Installation::require_locked_groups(const LockedRow& row) const {
  const MarkerValues markers = marker_values(row.key.python, row.key.platform);
  Groups groups = workspace.project.groups();
  for (const std::string& group : options.install.groups) {
    const auto is_missing = [&](const Requirement& requirement) {
      return requirement.applies(markers) && !row.flavours.contains(requirement.name) &&
             find_named(row.packages, requirement.name) == nullptr;
    };
    const Requirements& wanted = groups[group];
    if (!wanted.empty() && std::ranges::all_of(wanted, is_missing))
      throw Error(Code::stale, fmt::format("{} has nothing of the group {}", row.name, group),
                  "run `provision lock`");
  }
}

/// Says what is about to happen.
void Installation::announce(const SyncPlan& sync) {
  const LockedRow& row = sync.row;
  const Plan& plan = sync.packages;
  if (row.packages.empty() && !row.host_torch && row.flavours.empty())
    session_.reporter.warn(fmt::format("{} lists no packages", workspace.project.manifest.name));
  if (plan.changes_packages()) {
    require_writable(sync.environment.purelib);
    session_.reporter.info(
        fmt::format("Using {} on this host ({})", row.name, selector.host.describe()));
    if (const PythonVersion& wished = selector.host.wished_python;
        !wished.empty() && wished != row.key.python && workspace.project.manifest.pythons.empty())
      session_.reporter.warn(
          fmt::format(".python-version says {}, and this row has Python {}; `provision lock` adds "
                      "a row for it if there can be one",
                      wished.str(), row.key.python.str()));
    if (const LockedRow* base = attempt_.candidate.base) {
      for (const std::string& line : describe_substitutes(*base, row))
        session_.reporter.info(fmt::format("  It has {}", line));
    }
    if (!selector.host.gpu.part_for(row.key.backend).gpus.empty()) mention_libraries_on_cpu(row);
  }
  for (const Pin& pin : workspace.project.manifest.pins) {
    if (includes(options.install.groups, pin.group) &&
        find_named(row.packages, pin.name) == nullptr)
      session_.reporter.warn(fmt::format("the group {} goes without {}, which has no build for {}",
                                         pin.group, pin.name, row.name));
  }
  if (includes(plan.names(Plan::Action::install), "torch")) mention_image_torch(row);
  for (const Plan::Item& item : plan.items) {
    if (item.damage.empty()) continue;
    session_.reporter.warn(fmt::format("{} has {} missing or changed, such as {}; mending it",
                                       item.package->name, counted(item.damage.size(), "file"),
                                       item.damage[0].path));
  }
}

/// An indirect dependency gets no flavour, nor does a name in a lock from before there were any.
void Installation::mention_libraries_on_cpu(const LockedRow& row) {
  const Requirements required = workspace.project.all_requirements();
  const Backend& backend = row.key.backend;
  for (const GpuLibrary& library : GpuLibrary::all()) {
    if (backend.is_for_other_gpus() && row.flavours.contains(library.name)) {
      if (library.majors_for(backend).empty())
        session_.reporter.warn(fmt::format("{} will run on the CPU, since it has no build for {}",
                                           library.name, backend.describe()));
      continue;
    }
    const auto is_for_gpu = [&](const LockedPackage& each) {
      return library.is_gpu_package(each.name);
    };
    const auto states_it = [&](const Requirement& each) { return library.is_stated_by(each); };
    if (library.gpu_packages.empty() || library.cpu_spelling().empty() ||
        find_named(row.packages, library.name) == nullptr ||
        std::ranges::any_of(row.packages, is_for_gpu) || std::ranges::any_of(required, states_it))
      continue;
    const Finding finding{library.name, "", cause::GpuUnused{.library = library.name}};
    session_.reporter.note(fmt::format("{}; {}", message_of(finding), fix_of(finding)));
  }
}

void Installation::mention_image_torch(const LockedRow& row) {
  if (selector.host.torch || session_.store.holds(find_named(row.packages, "torch")->sha256))
    return;
  const auto image = find_image(session_, destination);
  if (!image || image->python.version != row.key.python ||
      !torch_agrees(image->torch.key, row.key) || !agree(image->torch.key.backend, row.key.backend))
    return;
  session_.reporter.note(
      fmt::format("{} already has torch {}. To reuse it, pass --system, or set torch = "
                  "\"host\" in the row",
                  image->python.executable.string(), image->torch.version));
}

/// Throws in order to have the change undone.
void Installation::import_packages(const std::string& checked, Applied& applied) {
  const RowImports imports =
      RowImports::of(*this, attempt_, plan_.value(), checked, applied.findings);
  const RowVerdict& verdict = imports.verdict;
  if (!queue.accepts(attempt_, verdict)) {
    // Under `--test` no other row is tried.
    if (options.test && !verdict.moved) throw Error(verdict.refusal.value());
    rejection_ = verdict;
    throw Conflict("the packages do not import");
  }
  warn_of(verdict.findings, session_.reporter);
  applied.tried = imports.tried;
  applied.imported = imports.imported;
  applied.not_imported = imports.not_imported;
  for (const Json& finding : imports.findings) applied.findings.push_back(finding);
}

/// A failure tries no other row, since the test may be long and may have side effects.
void Installation::run_test(Applied& applied) {
  const Project& project = workspace.project;
  const std::string& command = project.manifest.check.test;
  if (command.empty()) return;
  Environment environment = plan_.value().environment;
  environment.variables[Destination::under_test] = environment.prefix;
  try {
    run_test_command(command, environment, project.location.folder, session_);
    applied.tried.push_back(command);
  } catch (const Error&) {
    if (plan_->packages.changes_packages()) session_.reporter.info("Rolling back");
    throw;
  }
}

}  // namespace provision
