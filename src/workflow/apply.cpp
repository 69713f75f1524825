#include "workflow/apply.h"

#include "session/lock_file.h"
#include "session/python_install.h"
#include "session/row_queue.h"
#include "spec/key_scanner.h"
#include "sync/back_off.h"
#include "sync/bytecode.h"
#include "sync/commit.h"
#include "sync/coverage.h"
#include "sync/launch.h"
#include "sync/preview.h"
#include "sync/side_effects.h"

namespace provision {
namespace {

using Action = Plan::Action;

/// The environment was changed, failed when it was tried, and has been put back.
struct TestFailure : Error {
  explicit TestFailure(const Error& error) : Error(error) {}
};

/// The binaries have shown limits, within which the row might be locked again.
struct LimitsFound : Error {
  explicit LimitsFound(Limits found)
      : Error(Code::incompatible, found.at(0).reason), limits(std::move(found)) {}
  Limits limits;
  /// The row could be installed as it is, with warnings.
  bool tolerable = false;
};

/// Applies the next row of a queue.
class Attempt {
 public:
  Attempt(Workspace& workspace, Destination& destination, const RowSelector& selector,
          RowQueue& queue, const ApplyOptions& options)
      : workspace_(workspace),
        session_(workspace.session),
        destination_(destination),
        selector_(selector),
        queue_(queue),
        options_(options),
        install_(options.install) {}

  /// Nothing if another process created the environment meanwhile, so that all must start again.
  std::optional<Applied> run() {
    if (queue_.next().host_torch) install_.image = find_image(session_, destination_);
    environment_ = environment_for(queue_.next().key.python, install_.image);
    const Candidate candidate = queue_.take();
    base_ = candidate.base;
    install_.variables =
        candidate.locked->renamed(candidate.row.name).variables_in(workspace_.project.manifest);
    const LockedRow first = candidate.locked->renamed(candidate.row.name);
    if (options_.locked || options_.frozen) return install(candidate.row, first, OnLimits::mention);
    if (session_.settings.network.offline) return install(candidate.row, first, OnLimits::go_on);

    // The row to settle for, if no other versions turn out to work.
    std::optional<LockedRow> tolerable;
    std::optional<LockedRow> row = first;
    Limits limits;
    for (int tries = 0; row; ++tries) {
      try {
        return install(candidate.row, *row, OnLimits::stop);
      } catch (const LimitsFound& found) {
        if (found.tolerable && !tolerable) tolerable = row;
        append(limits, found.limits);
        row = tries < most_back_offs ? back_off(candidate, *row, limits, found) : std::nullopt;
      } catch (const TestFailure&) {
        throw;
      } catch (const Error& error) {
        if (tries == 0 || error.code() != Code::incompatible) throw;
        session_.reporter.info(error.what());
        row.reset();
      }
    }
    session_.reporter.info(fmt::format(
        "No other versions were found to work; at most {} sets are tried", most_back_offs));
    return install(candidate.row, tolerable.value_or(first), OnLimits::go_on);
  }

 private:
  enum class OnLimits { stop, mention, go_on };

  /// The row locked again. Nothing if that is impossible, or changes nothing.
  std::optional<LockedRow> back_off(const Candidate& candidate, const LockedRow& tried,
                                    const Limits& limits, const LimitsFound& found) {
    try {
      LockedRow row = workspace_.locker().lock_within(limits, candidate, options_.lock);
      require_still_fits({candidate.row, candidate.digest, &row}, selector_.host,
                         install_.check.skipped, workspace_.project.manifest.name);
      Strings changes = describe_changes(&tried, row);
      if (changes.empty()) return std::nullopt;
      std::ranges::stable_partition(changes,
                                    [](const std::string& line) { return line[0] == '~'; });
      session_.reporter.warn(fmt::format("{}\n  Trying other versions: {}", found.what(),
                                         replace_all(join_some(changes, 6), "~ ", "")));
      return row;
    } catch (const Error& error) {
      // What could be installed is not given up for want of an index.
      const bool optional = found.tolerable && error.code() == Code::network;
      if (error.code() != Code::incompatible && !optional) throw;
      session_.reporter.debug(error.what());
      return std::nullopt;
    }
  }

  void review(const Findings& findings, const Row& own, const LockedRow& row, OnLimits on_limits) {
    const CheckPolicy& policy = install_.check;
    Limits limits = limits_shown_by(findings, row, policy);
    const bool refused = policy.refusal(findings, row).has_value();
    if (on_limits == OnLimits::stop && !limits.empty()) {
      LimitsFound found(std::move(limits));
      found.tolerable = !refused;
      throw std::move(found);
    }
    if (on_limits == OnLimits::mention && refused && !limits.empty())
      throw Error(refusal_with_way_out(findings, row, policy).value());
    // Each of the family is gigabytes to fetch, so one is tried only where it could differ.
    if (refused && !depends_on_cuda(findings, row, policy)) queue_.skip_family_of(own);
  }

  void require_locked_groups(const LockedRow& row) const {
    const MarkerValues markers = marker_values(row.key.python, row.key.platform);
    const Manifest& manifest = workspace_.project.manifest;
    for (const std::string& group : install_.groups) {
      const auto is_missing = [&](const Requirement& requirement) {
        return requirement.applies(markers) &&
               find_named(row.packages, requirement.name) == nullptr;
      };
      const Requirements& wanted = manifest.groups.at(group);
      if (!wanted.empty() && std::ranges::all_of(wanted, is_missing))
        throw Error(Code::stale, fmt::format("{} has nothing of the group {}", row.name, group),
                    "run `provision lock`");
    }
  }

  std::optional<Applied> install(const Row& own, const LockedRow& whole, OnLimits on_limits) {
    const Environment& environment = environment_;
    if (options_.frozen) require_locked_groups(whole);
    const LockedRow row = whole.with_groups(install_.groups);
    const bool lock_changes =
        !options_.locked && !options_.frozen && !queue_.unsaved_with(whole).empty();
    if (lock_changes && !options_.dry_run) require_writable(workspace_.project.location.folder);
    const auto reviewer = [&](const Findings& findings) { review(findings, own, row, on_limits); };

    const SyncServices services = workspace_.sources.sync_services();
    SyncPlan plan(services, environment, row, install_);
    warn_of_side_effects(plan, session_.reporter);
    if (options_.dry_run) return preview(plan, reviewer);

    announce(plan);
    std::optional<Reporter::Activity> activity;
    if (plan.packages.changes_packages()) activity.emplace(session_.reporter);
    Checked checked = fetch_and_check(services, plan, selector_.host, reviewer);
    Applied applied = Applied::of(plan);
    applied.findings = checked.findings;
    // The lock is a part of the change: neither counts unless the test passes and both are written.
    std::unique_ptr<FileUpdate> saved;
    const auto approve = [&] {
      activity.reset();
      if (options_.test) applied.tried = test(plan);
      if (lock_changes)
        saved = save_rows(workspace_.project, queue_.to_save_with(whole), selector_.candidates,
                          session_.reporter);
    };
    if (!commit(session_, destination_, plan, std::move(checked), approve)) return std::nullopt;
    if (saved) saved->keep();
    saved.reset();
    if (install_.bytecode == Bytecode::all) compile_installed(environment, session_.threads);
    applied.lock_written = lock_changes;
    return applied;
  }

  Applied preview(const SyncPlan& plan, const std::function<void(const Findings&)>& reviewer) {
    const Environment& planned = plan.environment;
    const Environment environment =
        destination_.environment() || plan.options.image
            ? planned
            : likely_venv(session_, destination_, plan.row.key.python).with(planned.variables);
    Preview preview(session_, plan.row, plan.options.check, &environment);
    const Findings findings = preview.here(environment, selector_.host);
    reviewer(findings);
    if (const auto refusal = plan.options.check.refusal(findings, plan.row)) throw Error(*refusal);
    if (plan.packages.changes_packages()) warn_of(findings, session_.reporter);
    Applied applied = Applied::of(plan);
    applied.findings = findings_json(findings);
    applied.unread = preview.unread();
    return applied;
  }

  /// Returns what was tried. Throws TestFailure unless all of it works.
  Strings test(const SyncPlan& plan) {
    const Project& project = workspace_.project;
    const std::string& command = project.manifest.check.test;
    Environment environment = plan.environment;
    environment.variables[Destination::under_test] = environment.prefix;
    try {
      session_.reporter.info("Trying the packages");
      Trials trials = try_row(session_, environment, selector_.host, plan.row,
                              plan.options.check.required, plan.options.check.skipped);
      if (const auto failure = trials.failure()) throw Error(*failure);
      if (command.empty()) return trials.tried;
      run_test_command(command, environment, project.location.folder, session_);
      trials.tried.push_back(command);
      return trials.tried;
    } catch (const Error& error) {
      if (plan.packages.changes_packages()) session_.reporter.info("Rolling back");
      throw TestFailure(error);
    }
  }

  Environment environment_for(const PythonVersion& version, const std::optional<BaseImage>& image) {
    if (const auto& existing = destination_.environment()) return *existing;
    if (image) return Environment::venv(destination_.prefix(), image->python);
    if (options_.dry_run) return Environment::venv(destination_.prefix(), {.version = version});
    require_writable(destination_.prefix());
    return Environment::venv(destination_.prefix(),
                             require_python(session_, workspace_.uv, version));
  }

  /// Says what is about to happen, and refuses what must not.
  void announce(const SyncPlan& sync) {
    const LockedRow& row = sync.row;
    const Plan& plan = sync.packages;
    if (row.packages.empty() && !row.host_torch)
      session_.reporter.warn(fmt::format("{} lists no packages", workspace_.project.manifest.name));
    if (plan.changes_packages()) {
      require_writable(sync.environment.purelib);
      session_.reporter.info(
          fmt::format("Using {} on this host ({})", row.name, selector_.host.describe()));
      for (const std::string& line :
           base_ == nullptr ? Strings{} : describe_substitutes(*base_, row))
        session_.reporter.info(fmt::format("  It has {}", line));
    }
    if (includes(plan.names(Action::install), "torch")) mind_existing_torch(row);
    for (const Plan::Item& item : plan.items) {
      if (item.damage.empty()) continue;
      session_.reporter.warn(fmt::format("{} has {} missing or changed, such as {}; mending it",
                                         item.package->name, counted(item.damage.size(), "file"),
                                         item.damage[0].path));
    }
  }

  void mind_existing_torch(const LockedRow& row) {
    const auto& own = selector_.host.torch;
    if (own && own->key.is_snapshot() && !own->key.is_nightly() && !options_.install.reinstall &&
        options_.row.empty() && !torch_agrees(own->key, row.key)) {
      throw Error(Code::incompatible,
                  fmt::format("this environment has torch {}, a snapshot such as NGC's, which "
                              "matches only itself; {} would replace it",
                              own->version, row.name),
                  "keep it with torch = \"host\" and wheels built for it, use another --env, or "
                  "pass --reinstall to replace it");
    }
    if (own || session_.store.holds(find_named(row.packages, "torch")->sha256)) return;
    const auto image = find_image(session_, destination_);
    if (!image || image->python.version != row.key.python ||
        !torch_agrees(image->torch.key, row.key) ||
        !agree(image->torch.key.backend, row.key.backend))
      return;
    session_.reporter.note(
        fmt::format("{} already has torch {}. To reuse it, pass --system, or set torch = "
                    "\"host\" in the row",
                    image->python.executable.string(), image->torch.version));
  }

  Workspace& workspace_;
  Session& session_;
  Destination& destination_;
  const RowSelector& selector_;
  RowQueue& queue_;
  const ApplyOptions& options_;
  InstallOptions install_;
  Environment environment_;
  /// If the row is an alternative, the one that it stands in for.
  const LockedRow* base_ = nullptr;
};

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

std::vector<Candidate> rows_to_try(Workspace& workspace, const Destination& destination,
                                   const RowSelector& selector, const ApplyOptions& options) {
  if (options.require_gpu && selector.host.gpu.gpus.empty())
    throw Error(
        Code::incompatible, "--require-gpu was given, and this host shows no GPU",
        "check `nvidia-smi`, CUDA_VISIBLE_DEVICES, and that the container was given the GPUs");
  const Project& project = workspace.project;
  const bool offline = workspace.session.settings.network.offline;
  std::vector<Candidate> rows =
      selector.choose(options.row, options.install.check.skipped, project.manifest.name);
  const auto& environment = destination.environment();
  prefer_full_coverage(rows, selector.host, workspace.sources.lock_services(),
                       options.dry_run ? Fetching::forbidden : Fetching::allowed,
                       environment && rows.size() > 1 ? State::of(*environment).row : "");
  if (options.locked || offline) prefer_locked(rows, project, offline);
  // Whoever holds to the lock wants that row or an error.
  if (options.locked || options.frozen) rows.resize(1);
  return rows;
}

/// Nothing if another process created the environment meanwhile. An incompatible error comes
/// before anything is written, so the next row can be tried.
std::optional<Applied> apply_first_that_works(Workspace& workspace, Destination& destination,
                                              const RowSelector& selector,
                                              const ApplyOptions& options) {
  RowQueue queue(workspace.locker(), workspace.project, selector,
                 rows_to_try(workspace, destination, selector, options),
                 {options.row, options.install.check.skipped, options.locked, options.lock});
  std::optional<Error> first_failure;
  while (true) {
    const std::string name = queue.next().name;
    try {
      return Attempt(workspace, destination, selector, queue, options).run();
    } catch (const TestFailure&) {
      // The user's test would take as long again for each other row, and may have side effects.
      throw;
    } catch (const Error& error) {
      queue.skip(name);
      if (error.code() != Code::incompatible || (queue.empty() && !first_failure)) throw;
      if (!first_failure) first_failure = error;
      if (queue.empty()) {
        throw Error(error.code(),
                    fmt::format("{}\n\nThe other rows that fit failed too, the last because {}",
                                first_failure->what(), error.what()),
                    first_failure->hint())
            .with_details(first_failure->details());
      }
      workspace.session.reporter.warn(fmt::format("{}\n\n  Trying the next row that fits, {}",
                                                  error.what(), queue.next().name));
    }
  }
}

void warn_if_gpu_unchecked(const Key& key, const Host& host, Reporter& reporter) {
  const bool needs_gpu = key.backend.is_cuda() || !key.gpu.empty();
  if (needs_gpu && host.gpu.gpus.empty() && !host.wants_cpu)
    reporter.warn(
        "no GPU is visible, so none was checked; name the one that this environment is for with "
        "--gpu");
}

/// An apply locks only the row that it needs.
void warn_of_stale_rows(const std::vector<Candidate>& candidates, const Applied& applied,
                        const Project& project, Reporter& reporter) {
  Strings stale;
  for (const Candidate& candidate : candidates) {
    const std::string& name = candidate.row.name;
    const bool is_applied = applied.row == name || applied.row.starts_with(name + "/");
    if (!is_applied && candidate.locked == nullptr &&
        find_named(project.lock.rows, name) != nullptr)
      stale.push_back(name);
  }
  if (stale.empty()) return;
  reporter.warn(fmt::format("{} is still stale for {}; run `provision lock` before you commit it",
                            project.location.lock_name(), join_some(stale, 3)));
}

/// Sets `prefix` as soon as it is known.
Applied apply_in(Workspace& workspace, ApplyOptions options, fs::path& prefix) {
  Reporter& reporter = workspace.session.reporter;
  if (workspace.project.is_sealed_bundle()) options.frozen = true;
  workspace.project.manifest.require_groups(options.install.groups);
  Destination destination = workspace.destination(options.dry_run ? Destination::Access::read
                                                                  : Destination::Access::write);
  prefix = destination.prefix();
  if (options.keeps_groups && destination.environment()) {
    for (const std::string& group : State::of(*destination.environment()).groups) {
      if (workspace.project.manifest.groups.contains(group))
        options.install.groups.push_back(group);
    }
    sort_unique(options.install.groups);
  }
  options.install.only_predicts = options.dry_run;
  options.install.owner = owner_mark(workspace.project.location, prefix);
  const CheckPolicy asked = options.install.check;
  // A second round is for a venv that another process has made, with a Python of its choice.
  while (true) {
    if (!options.break_system_packages) destination.require_unmanaged();
    RowSelector selector =
        workspace.selector(destination, options.frozen ? RowSource::lock : RowSource::manifest);
    selector.may_add_rows =
        !options.locked && !options.frozen && !workspace.session.settings.network.offline;
    selector.host.groups = options.install.groups;
    options.install.check = asked.for_project(workspace.project);
    const auto applied = apply_first_that_works(workspace, destination, selector, options);
    if (!applied) continue;
    if (!applied->installed.empty() || !applied->adopted.empty())
      warn_if_gpu_unchecked(applied->key, selector.host, reporter);
    if (applied->lock_written)
      warn_of_stale_rows(selector.candidates, *applied, workspace.project, reporter);
    return *applied;
  }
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

}  // namespace

Applied apply(Session& session, const Location& location, const ApplyOptions& options) {
  ApplyOptions attempt = options;
  fs::path prefix = session.cache.root();
  while (true) {
    try {
      Applied applied;
      with_current_lock(session, location, [&](Workspace& workspace) {
        applied = apply_in(workspace, attempt, prefix);
      });
      return applied;
    } catch (const Error& error) {
      if (!error.is_disk_full() || !economize(session, error, prefix, attempt.install.bytecode))
        throw;
    }
  }
}

}  // namespace provision
