#include "workflow/apply.h"

#include "binary/finding_text.h"
#include "session/python_install.h"

namespace provision {
namespace {

void warn_if_gpu_unchecked(const Key& key, const Host& host, Reporter& reporter) {
  if (host.leaves_gpu_open_for(key))
    reporter.warn(
        "no GPU is visible, so none was checked; name the one that this environment is for with "
        "--gpu");
}

void require_gpu(const GpuHost& host) {
  if (host.obstacle) {
    const Finding finding = finding_of(*host.obstacle);
    throw Error(Code::incompatible, "--require-gpu was given, and " + message_of(finding),
                fix_of(finding));
  }
  if (host.gpus.empty())
    throw Error(
        Code::incompatible, "--require-gpu was given, and this host shows no GPU",
        "check `nvidia-smi`, CUDA_VISIBLE_DEVICES, and that the container was given the GPUs");
}

/// An apply locks only the row that it needs.
void warn_of_stale_rows(const std::vector<Candidate>& candidates, const Applied& applied,
                        const Project& project, Reporter& reporter) {
  Strings stale;
  for (const Candidate& candidate : candidates) {
    const std::string& name = candidate.row.name;
    const bool is_applied = applied.row == name || applied.row.starts_with(name + "/");
    const bool is_stale =
        candidate.locked == nullptr ||
        (candidate.row.alternative.empty() && candidate.locked->lacks_any_of(applied.limits));
    if (!is_applied && is_stale && find_named(project.lock.rows, name) != nullptr)
      stale.push_back(name);
  }
  if (stale.empty()) return;
  reporter.warn(fmt::format("{} is still stale for {}; run `provision lock` before you commit it",
                            project.location.lock_name(), join_some(stale, 3)));
}

/// After a disk has filled, gives up one thing that only saves time. False if nothing is left.
bool economize(Session& session, const Error& error, const fs::path& prefix, Bytecode& bytecode) {
  constexpr uint64_t ample_room = 5'000'000'000;
  const fs::path& cache = session.cache.root();
  const bool may_be_cache = same_volume(nearest_existing(cache), nearest_existing(prefix)) ||
                            free_space(cache) < ample_room;
  ArchiveKeeper& archives = session.store.archives();
  if (may_be_cache && archives.would_make_room(error) && archives.make_room()) return true;
  if (bytecode != Bytecode::needed) return false;
  bytecode = Bytecode::none;
  if (may_be_cache && !session.cache.drop_bytecode()) return false;
  session.reporter.info("The disk is full, so this tries again with no bytecode");
  return true;
}

/// The options, with what the project and the environment add to them.
ApplyOptions completed(ApplyOptions options, Project& project, const Destination& destination) {
  InstallOptions& install = options.install;
  if (project.is_sealed_bundle()) options.frozen = true;
  const State state = destination.environment() ? State::of(*destination.environment()) : State{};
  if (options.keeps_projects) install.projects = state.projects;
  install.groups = project.choose_groups(
      options.groups, options.locked || options.frozen ? Strings{} : state.groups);
  install.only_predicts = options.dry_run;
  install.owner = owner_mark(project.location, destination.prefix());
  return options;
}

Site site_for(const Row& row, const Applying& applying) {
  Session& session = applying.workspace.session;
  const Destination& destination = applying.destination;
  const auto image = row.host_torch ? find_image(session, destination) : std::nullopt;
  if (const auto& existing = destination.environment()) return {*existing, image};
  if (image) return {Environment::venv(destination.prefix(), image->python), image};
  if (applying.options.dry_run) return {likely_venv(session, destination, row.key.python)};
  require_writable(destination.prefix());
  return {Environment::venv(destination.prefix(),
                            require_python(session, applying.workspace.uv, row.key.python))};
}

/// Nothing if another process has made the venv meanwhile.
std::optional<Applied> install_first_that_works(const Applying& applying) {
  AttemptQueue& queue = applying.queue;
  while (!queue.empty()) {
    const Attempt attempt = queue.pop();
    // Its Python comes first, so that locking needs no other.
    const OrConflict<Site> site =
        or_conflict([&] { return site_for(attempt.candidate.row, applying); });
    if (!site) {
      queue.refuse(attempt, site.why());
      continue;
    }
    if (!queue.is_locked(attempt)) {
      queue.lock(attempt);
      continue;
    }
    std::optional<Installation> installation(std::in_place, applying, attempt);
    const OrConflict<RowVerdict> verdict =
        or_conflict([&] { return installation->examine(*site); });
    RowVerdict rejection = verdict ? *verdict : RowVerdict{.refusal = verdict.why()};
    if (queue.accepts(attempt, rejection)) {
      auto finished = installation->finish();
      if (finished) return std::move(*finished);
      rejection = finished.why();
    }
    installation.reset();
    queue.reject(attempt, rejection);
  }
  throw queue.failure();
}

std::optional<Applied> apply_to(Destination& destination, Workspace& workspace,
                                ApplyOptions options) {
  Session& session = workspace.session;
  const Project& project = workspace.project;
  if (!options.break_system_packages) destination.require_unmanaged();
  RowSelector selector =
      workspace.selector(destination, options.frozen ? RowsFrom::lock : RowsFrom::manifest);
  options.install.check = options.install.check.for_project(project);
  selector.terms = {options.install.check.skipped, options.install.groups};
  selector.take_order(
      {options.row, options.locked || options.frozen, session.settings.network.offline},
      session.reporter);
  if (options.require_gpu) require_gpu(selector.host.gpu);

  const ProjectLocker locker = workspace.locker();
  const auto rows = or_throw(selector.rows_to_try(project, destination.environment(),
                                                  locker.services(), !options.dry_run));
  AttemptQueue queue(locker, selector, rows, options.lock, session.reporter);
  auto applied = install_first_that_works({workspace, destination, selector, queue, options});
  if (applied && (!applied->installed.empty() || !applied->adopted.empty()))
    warn_if_gpu_unchecked(applied->key, selector.host, session.reporter);
  if (applied && applied->lock_written)
    warn_of_stale_rows(selector.candidates, *applied, project, session.reporter);
  return applied;
}

}  // namespace

Applied apply(Session& session, const Location& location, ApplyOptions options) {
  std::optional<Applied> applied;
  with_restarts(session, location, [&](Workspace& workspace) {
    fs::path prefix = session.cache.root();
    try {
      Destination destination = workspace.destination(options.dry_run ? Destination::Access::read
                                                                      : Destination::Access::write);
      prefix = destination.prefix();
      if (!options.dry_run) destination.expose_losses();
      const ApplyOptions whole = completed(options, workspace.project, destination);
      workspace.project.may_lack_editables = whole.install.projects == OwnProjects::left_out;
      applied = apply_to(destination, workspace, whole);
    } catch (const Error& error) {
      if (!error.is_disk_full() || !economize(session, error, prefix, options.install.bytecode))
        throw;
    }
    return applied ? Ending::done : Ending::restart;
  });
  return applied.value();
}

void mend_after_crash(Session& session, const Location& nearest, Destination& destination) {
  if (!destination.expose_losses()) return;
  const Environment& environment = destination.require(Code::usage);
  const State state = State::of(environment);
  ApplyOptions options{.row = state.row, .frozen = true, .keeps_projects = true};
  options.install.check.skipped = state.skipped;
  options.install.bytecode = Bytecode::needed;
  options.install.sets_library_folders = options.install.sets_toolkit = false;
  options.install.only_restores = destination.losses().packages;
  try {
    Workspace workspace(session, applied_manifest(environment, nearest));
    workspace.project.may_lack_editables = state.projects == OwnProjects::left_out;
    options.groups = workspace.project.exactly(state.groups);
    apply_to(destination, workspace, completed(options, workspace.project, destination));
  } catch (const Error& error) {
    throw error.within("mending the environment")
        .with_hint("run `provision apply` with its manifest, and any mirror that it needs");
  }
}

}  // namespace provision
