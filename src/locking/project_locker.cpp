#include "locking/project_locker.h"

#include "locking/cpu_row.h"
#include "locking/novelties.h"
#include "rows/alternatives.h"
#include "rows/host_fit.h"
#include "rows/rows.h"
#include "rows/selection.h"
#include "session/probe.h"
#include "solve/fixed_packages.h"
#include "solve/one_cuda.h"
#include "solve/prebuilt_kernels.h"
#include "solve/toolkit.h"
#include "util/interrupt.h"

namespace provision {
namespace {

Error incomplete(const Row& row) {
  return Conflict{
      fmt::format("the row {} cannot be completed: {}", row.name, row.describe_problems()),
      fmt::format(
          "pin a build for it with `provision add --prebuilt {0}`, make one with `provision build "
          "{0}`, or go without it (`optional`, or `without` in a declared row)",
          row.problems[0].subject)};
}

/// A local path that is gone is a mistake in the requirement, which no retry mends.
void blame_missing_path(const Key& key, const Project& project) {
  for (const Requirement& requirement : project.addressed_requirements()) {
    const auto url = Url::parse(requirement.url);
    if (!url || !url->is_file() || path_exists(url->local_path()) ||
        !requirement.applies(marker_values(key.python, key.platform)))
      continue;
    const auto place = project.places.find(requirement.name);
    throw Error(Code::usage,
                fmt::format("{}: {} is at {}, which does not exist",
                            place == project.places.end() ? project.manifest.name : place->second,
                            requirement.name, url->local_path()),
                fmt::format("write just `{}` to take it from the index; `pip list --format=freeze` "
                            "gives versions in place of such paths",
                            requirement.name));
  }
}

/// The lock's word for that file does for a fresh row, and not for making one.
void require_listed_own(const Project& project) {
  if (project.own || project.listed_own_digest.empty()) return;
  throw Error(Code::stale,
              fmt::format("this row has to be locked, and {} is not here",
                          OwnFile::of(project.manifest).path),
              "run `provision lock` where the project is");
}

/// An editable project's own metadata sees to that.
void require_python_within_range(const Row& row, const Project& project) {
  if (!project.own || project.is_own_installed() ||
      python_satisfies(row.key.python, project.own->requires_python))
    return;
  throw Conflict(fmt::format("{} requires Python {}, and the row has {}", project.own->file,
                             project.own->requires_python, row.key.python.str()),
                 how_to_change_python);
}

/// An editable project may be somebody else's checkout, whose sources pip would not read either.
void require_imported_sources(const Row& row, const Project& project, Reporter& reporter) {
  Requirements required = project.own_requirements();
  append(required, project.expanded(project.manifest.requirements));
  append(required, row.requirements);
  for (const Requirement& requirement : required) {
    const std::optional<Error> error = project.unimported_source(requirement);
    if (!error || !requirement.applies(marker_values(row.key.python, row.key.platform))) continue;
    if (!project.is_own_installed()) throw Error(*error);
    reporter.warn(fmt::format("{}; {}", error->what(), error->hint()));
  }
}

/// A conflict is told as the manifest's, also where it comes from a group of the project's own
/// file.
Error with_own_groups_named(const Error& conflict, const Project& project) {
  if (!project.own) return conflict;
  const Unsolvable told{conflict.what()};
  for (const auto& [name, list] : project.groups()) {
    const auto involved = std::ranges::find_if(
        list, [&](const Requirement& each) { return told.mentions(each.name); });
    if (involved == list.end()) continue;
    return conflict.with_hint(
        fmt::format("{}; {} is in the group {}, and all groups are locked together, unless "
                    "[groups] in {} has `{} = []`",
                    conflict.hint(), involved->name, name, project.manifest.name, toml_key(name)));
  }
  return conflict;
}

bool uses_pytorch_index(const Lock& lock) {
  return std::ranges::any_of(lock.rows, [](const LockedRow& row) {
    return !row.alternative.empty() && row.has_torch_of_pytorch_index();
  });
}

/// Whether a version could move in a row that is fresh, or in one of its alternatives.
bool may_move(const Candidate& base, const LockOptions& options, const Limits& limits) {
  const auto upgraded = [&](const LockedPackage& package) {
    const auto is_named = [&](const LockedPackage& each) { return options.upgrades(each.name); };
    return is_named(package) || std::ranges::any_of(package.build, is_named);
  };
  const auto moves = [&](const LockedRow* row) {
    return std::ranges::any_of(row->packages, upgraded) || row->lacks_any_of(limits);
  };
  return options.refresh || options.upgrade_all || !options.exclude_newer.empty() ||
         moves(base.locked) || std::ranges::any_of(base.alternatives, moves);
}

void require_upgraded_names_exist(const Lock& lock, const LockOptions& options) {
  for (const std::string& name : options.upgrade) {
    const auto has_it = [&](const LockedRow& row) {
      return std::ranges::any_of(row.packages, [&](const LockedPackage& package) {
        return package.name == row.name_of(name) || find_named(package.build, name) != nullptr;
      });
    };
    if (std::ranges::none_of(lock.rows, has_it))
      throw Error(Code::usage,
                  fmt::format("--upgrade names {}, which is in no row{}", name,
                              did_you_mean(name, lock.package_names())),
                  "check its spelling");
  }
}

/// Only of a near miss, since an exception may be for a package that has yet to come.
void warn_of_idle_exceptions(const Lock& lock, const Manifest& manifest, Reporter& reporter) {
  const Strings names = lock.package_names();
  for (const auto& [name, cutoff] : manifest.cooling_off.exceptions) {
    const std::string question = did_you_mean(name, names);
    if (is_valid_name(name) && !includes(names, name) && !question.empty())
      reporter.warn(
          fmt::format("`exclude-newer-package` names {}, which is in no row{}", name, question));
  }
}

/// Of the GPUs that --gpu names, and the common ones that the old lock had a row for.
void warn_of_unserved_vendors(const Lock& lock, const Lock& old, const Session& session) {
  const auto has_row_for = [](const Lock& rows, const Arch& gpu) {
    return std::ranges::any_of(rows.rows,
                               [&](const LockedRow& row) { return row.key.backend.serves(gpu); });
  };
  if (std::ranges::none_of(lock.rows, &Key::is_for_gpu, &LockedRow::key)) return;
  Archs gpus = stated_host(session.settings, "").gpu.archs();
  for (const LockedRow& row : old.rows) {
    if (!row.key.backend.empty()) append(gpus, GpuHost{common_gpus_for(row.key.backend)}.archs());
  }
  Strings vendors;
  for (const Arch& gpu : gpus) {
    if (!has_row_for(lock, gpu)) add_unique(vendors, gpu.vendor_name());
  }
  for (const std::string& vendor : vendors)
    session.reporter.warn(fmt::format(
        "no row is for {}'s GPUs; pin builds for them too, with `provision add --gpu MODEL NAME`",
        vendor));
}

/// A row that has only been renamed, or only been changed, is not removed.
Strings removed_rows(const Lock& before, const Lock& after) {
  std::set<std::string> kept;
  for (const LockedRow& row : after.rows) kept.insert({row.name, row.digest});
  Strings removed;
  for (const LockedRow& old : before.rows) {
    if (!kept.contains(old.name) && !kept.contains(old.digest)) removed.push_back(old.name);
  }
  return removed;
}

std::vector<LockedRow> family_in_lock(const Candidate& base) {
  return each_of(with_alternatives({base}),
                 [](const Candidate& member) { return member.locked->renamed(member.row.name); });
}

/// A new lock, as it is put together row by row.
class NewLock {
 public:
  explicit NewLock(const Lock& old) : old_(old), precedents_(old) {
    outcome_.lock.bases = old.bases;
  }

  const Precedents& precedents() const { return precedents_; }

  /// For a row that is not being locked: it stays as it is, fresh or not.
  void carry_over(const Candidate& candidate) {
    const std::string& name = candidate.row.name;
    if (const LockedRow* old = earlier(candidate)) {
      push(old->renamed(name));
      for (const LockedRow* other : precedents_.earlier_alternatives(old->name))
        push(other->renamed(other->alternative.name_under(name)));
    }
    if (old_.was_dropped(candidate.digest))
      outcome_.lock.dropped.push_back({name, candidate.digest});
  }

  void add(const Candidate& candidate, LockedRow row) {
    const LockedRow* old = earlier(candidate);
    Strings changes = describe_changes(old, row);
    if (old == nullptr || !changes.empty())
      outcome_.changes.emplace_back(row.name, std::move(changes));
    push(std::move(row));
  }

  /// For a derived row that cannot be locked. One that is incomplete is so for every run, and
  /// needs no record in the lock.
  void leave_out(const Candidate& candidate, const Error& error) {
    const bool complete = candidate.row.is_complete();
    // Why a complete row cannot be solved says more than why another is incomplete.
    if (!first_failure_ || (complete && outcome_.lock.dropped.empty())) first_failure_ = error;
    if (!complete) return;
    outcome_.lock.dropped.push_back({candidate.row.name, candidate.digest});
    unsolved_[candidate.row.name] = error.cause();
  }

  const std::map<std::string, std::string>& unsolved() const { return unsolved_; }

  /// Throws if every row was left out.
  LockOutcome finish() {
    if (outcome_.lock.rows.empty() && first_failure_) throw Error(*first_failure_);
    outcome_.removed_rows = removed_rows(old_, outcome_.lock);
    return std::move(outcome_);
  }

 private:
  const LockedRow* earlier(const Candidate& candidate) const {
    return candidate.locked != nullptr ? candidate.locked : precedents_.earlier(candidate.row.name);
  }

  void push(LockedRow row) {
    precedents_.add(row);
    outcome_.lock.rows.push_back(std::move(row));
  }

  const Lock& old_;
  Precedents precedents_;
  LockOutcome outcome_;
  std::map<std::string, std::string> unsolved_;
  std::optional<Error> first_failure_;
};

}  // namespace

LockRequest ProjectLocker::request_for(const Candidate& candidate, const Precedents& precedents,
                                       const LockOptions& options) const {
  const Row& row = candidate.row;
  const std::string& ceiling = row.alternative.glibc;
  LockRequest request{.row = row,
                      .requirements = project_.requirements,
                      .constraints = project_.constraints,
                      .editables = project_.editables,
                      .precedents = precedents.of(row, candidate.locked),
                      .options = options,
                      .overrides = project_.manifest.overrides,
                      .groups = project_.groups(),
                      .newest_glibc = ceiling.empty() ? any_glibc : ceiling,
                      .known_limits = limits_,
                      .base = candidate.base};
  request.row.requirements = project_.expanded(row.requirements);
  if (project_.own) request.asked_by = "this project";
  request.options.no_build = session_.settings.no_build;
  if (!foreign_ && !options.upgrade_all) foreign_ = project_.read_foreign_lock(session_.http);
  request.foreign = foreign_ ? &*foreign_ : nullptr;
  return request;
}

OrConflict<LockedRow> ProjectLocker::carry_out(LockRequest request,
                                               const Candidate& candidate) const {
  const auto whole_row = [&] {
    require_listed_own(project_);
    require_python_within_range(request.row, project_);
    require_imported_sources(request.row, project_, services_.reporter);
    if (request.base != nullptr && request.row.alternative.backend.is_cpu())
      append(request.row.without, only_for_gpus(*request.base, project_, services_));
    LockedRow locked = or_throw(lock_for_one_cuda(request, project_.manifest, services_));
    project_.require_stated_hashes(locked);
    locked = or_throw(with_toolkit_if_wanted(locked, request, project_.manifest, services_));
    add_prebuilt_kernels(locked, project_.manifest.kernels.value_or(Archs{}), request.precedents,
                         services_);
    locked.digest = candidate.digest;
    locked.own_digest = project_.listed_own_digest;
    for (LockedPackage& package : locked.packages) {
      if (package.kind == LockedPackage::Kind::editable)
        package.dependencies = project_.dependency_digests.at(package.origin.path());
    }
    services_.index_client.add_record_digests(locked, request.precedents);
    note_novelties(locked, request.precedents, services_);
    services_.lock_builds(locked, request.precedents, request.options);
    return locked;
  };
  try {
    OrConflict<LockedRow> locked = or_conflict(whole_row);
    if (!locked)
      return with_own_groups_named(locked.why(), project_)
          .within("cannot lock " + candidate.row.name);
    return locked;
  } catch (const Error& error) {
    if (error.code() == Code::network) blame_missing_path(candidate.row.key, project_);
    throw;
  }
}

OrConflict<LockedRow> ProjectLocker::lock_one(const Candidate& candidate,
                                              const Precedents& precedents,
                                              const LockOptions& options) const {
  if (!candidate.row.is_complete()) return incomplete(candidate.row);
  const LockRequest request = request_for(candidate, precedents, options);
  session_.reporter.info(fmt::format("Locking {}", candidate.row.name));
  return carry_out(request, candidate);
}

OrConflict<LockedRow> ProjectLocker::lock_within(const Limits& limits, const Candidate& candidate,
                                                 const LockOptions& options,
                                                 const Requirements& exact) const {
  const Precedents precedents(project_.lock);
  LockRequest request =
      request_for(candidate, precedents, {.exclude_newer = options.exclude_newer});
  request.new_limits = limits;
  append(request.known_limits, candidate.locked->limits);
  append(request.constraints, exact);
  Reporter silent;
  ProjectLocker quiet = *this;
  quiet.services_.reporter = silent;
  return quiet.carry_out(request, candidate);
}

Either<LockedRow, Error> ProjectLocker::rehearse(Row row, const LockOptions& options) const {
  row.name = row.key.str();
  Reporter silent;
  LockServices quiet = services_;
  quiet.reporter = silent;
  try {
    const Precedents precedents(project_.lock);
    LockRequest request = request_for({std::move(row)}, precedents, options);
    request.may_skip_pytorch_index = true;
    return lock_for_one_cuda(request, project_.manifest, quiet);
  } catch (const Error& error) {
    throw_if_interrupted();
    return error;
  }
}

/// Nothing if it cannot be solved, which is no fault: no host is asking for it.
std::optional<LockedRow> ProjectLocker::lock_spare(LockRequest request,
                                                   const Candidate& candidate) const {
  std::optional<LockedRow> row;
  const auto lock = [&] {
    OrConflict<LockedRow> locked = carry_out(request, candidate);
    if (locked) {
      row = std::move(*locked);
    } else if (candidate.row.alternative.backend.is_for_other_gpus()) {
      session_.reporter.warn(fmt::format("{}\n  The row is left out", locked.why().what()));
    } else {
      session_.reporter.debug(locked.why().what());
    }
  };
  // Going on without that index would cost the lock what it has from there.
  request.may_skip_pytorch_index = !uses_pytorch_index(project_.lock);
  IndexClient& index = services_.index_client;
  if (!request.may_skip_pytorch_index || !index.survives_pytorch_index(lock)) lock();
  if (const auto failure = index.pytorch_failure(); failure && request.may_skip_pytorch_index) {
    session_.reporter.warn(fmt::format(
        "the rows for other drivers have only PyPI's torches, and there is none for the CPU: {}; "
        "name a mirror with --index pytorch=URL",
        failure->what()));
  }
  return row;
}

OrConflict<std::vector<LockedRow>> ProjectLocker::lock_family(const Candidate& base,
                                                              const Precedents& precedents,
                                                              const LockOptions& options) const {
  const OrConflict<LockedRow> first = lock_one(base, precedents, options);
  if (!first) return first.why();
  const LockedRow& locked = *first;
  const std::vector<Alternative> usual = usual_alternatives(base.row, locked);
  std::vector<Alternative> wanted = usual;
  // Those that a host has asked for stay too.
  const std::string& old_name = base.locked == nullptr ? base.row.name : base.locked->name;
  for (const LockedRow* old : precedents.earlier_alternatives(old_name)) {
    if (!usual.empty() || old->alternative.backend.empty()) add_unique(wanted, old->alternative);
  }
  // One for another vendor is the project's wish, and outlives a change of its row's name.
  for (const LockedRow& old : project_.lock.rows) {
    const Alternative& other = old.alternative;
    if (other.backend.is_for_other_gpus() && other.glibc.empty() && !usual.empty() &&
        base.row.key.gpu.empty())
      add_unique(wanted, other);
  }

  std::vector<LockedRow> family{locked};
  Backends hopeless;
  for (const Alternative& alternative : wanted) {
    const auto serves = [&](const LockedRow& row) { return covers(row, alternative); };
    const bool is_usual = includes(usual, alternative);
    if (std::ranges::any_of(family, serves) ||
        (is_usual && includes(hopeless, alternative.backend)))
      continue;
    const Candidate candidate = alternative_to(base, alternative);
    if (find_named(project_.manifest.rows, candidate.row.name) != nullptr) continue;
    LockRequest request = request_for(candidate, precedents, options);
    // Its own earlier versions come first, and then the base row's.
    const bool has_own =
        candidate.locked != nullptr || precedents.earlier(candidate.row.name) != nullptr;
    request.precedents.insert(request.precedents.begin() + (has_own ? 1 : 0), &locked);
    request.base = &locked;
    request.is_spare = is_usual;
    if (auto row = lock_spare(request, candidate)) {
      family.push_back(std::move(*row));
    } else if (alternative.gpus.empty()) {
      hopeless.push_back(alternative.backend);
    }
  }
  return family;
}

void ProjectLocker::add_for_stated_gpus(const Candidate& base, std::vector<LockedRow>& family,
                                        const Precedents& precedents,
                                        const LockOptions& options) const {
  // Each new row may serve the remaining GPUs too.
  while (true) {
    const std::vector<Candidate> lacking =
        lacking_for_stated_gpus(session_.settings, project_.manifest, with_family(base, family));
    if (lacking.empty()) return;
    Precedents with_base = precedents;
    with_base.add(family.front());
    family.push_back(or_throw(lock_one(lacking[0], with_base, options)));
  }
}

LockOutcome ProjectLocker::lock_all(const LockOptions& options, const std::string& only) const {
  project_.needs_own_groups = true;
  const std::vector<Candidate> candidates =
      all_candidates(session_, project_, project_.manifest, StatedPython::always);
  std::set<std::string> chosen;
  if (!only.empty()) {
    for (const Candidate& candidate : rows_named(with_alternatives(candidates), only))
      chosen.insert(candidate.row.base_name());
  }

  NewLock lock(project_.lock);
  std::vector<Row> rows;
  for (const Candidate& candidate : candidates) {
    const Row& row = rows.emplace_back(candidate.row);
    if (!only.empty() && !chosen.contains(row.name)) {
      lock.carry_over(candidate);
      continue;
    }
    const bool stays = candidate.locked != nullptr && !may_move(candidate, options, limits_);
    OrConflict<std::vector<LockedRow>> family =
        stays ? family_in_lock(candidate) : lock_family(candidate, lock.precedents(), options);
    if (family) {
      add_for_stated_gpus(candidate, *family, lock.precedents(), options);
      for (LockedRow& member : *family) {
        const Candidate own =
            member.alternative.empty() ? candidate : alternative_to(candidate, member.alternative);
        lock.add(own, std::move(member));
      }
      continue;
    }
    // A derived row is only a possibility, and a declared one is a demand.
    const Error& conflict = family.why();
    if (row.declared) throw Error(conflict);
    lock.leave_out(candidate, conflict);
    if (row.is_complete() && candidates.size() > 1)
      session_.reporter.warn(
          fmt::format("{}\n  The row is left out; {}", conflict.what(), conflict.hint()));
  }

  LockOutcome outcome = lock.finish();
  for (const std::string& warning : unused_pins(project_.manifest, rows, lock.unsolved()))
    session_.reporter.warn(warning);
  require_upgraded_names_exist(outcome.lock, options);
  warn_of_unserved_vendors(outcome.lock, project_.lock, session_);
  warn_of_idle_exceptions(outcome.lock, project_.manifest, session_.reporter);
  return outcome;
}

/// Adds the member of a family that the host would take.
void ProjectLocker::choose_member(const Candidate& base, const HostOf& host_of,
                                  FreshRows& fresh) const {
  const Host stated = stated_host(session_.settings, base.row.key.platform);
  const Host host = host_of && !base.alternatives.empty() ? host_of() : stated;
  const Candidate member = member_for(host, base);
  if (find_named(fresh.chosen, member.row.name) == nullptr) fresh.chosen.push_back(*member.locked);
  for (const Candidate& other : with_alternatives({base})) fresh.left_out.push_back(other.row.name);
  for (const Mismatch& mismatch : mismatches_of(member, host, {.is_named = true})) {
    const std::string text =
        fmt::format("{} is not for that host: {}", member.row.name, mismatch.describe());
    if (mismatch.part == Part::no_alternative && !stated.gpu.gpus.empty())
      fresh.other_vendors.push_back(Conflict(text, mismatch.fix()));
    if (mismatch.topic() == Mismatch::Topic::driver || mismatch.topic() == Mismatch::Topic::gpu)
      fresh.mismatches.push_back(text);
  }
}

FreshRows ProjectLocker::fresh_rows(const Strings& names, StaleRows stale,
                                    const HostOf& host_of) const {
  const std::vector<Candidate> all =
      project_.is_sealed_bundle()
          ? frozen_candidates(project_)
          : with_alternatives(all_candidates(session_, project_, project_.manifest));
  std::vector<Candidate> chosen;
  if (names.empty()) chosen = without_alternatives(all);
  for (const std::string& name : names) {
    const std::vector<Candidate> named = rows_named(all, name);
    for (Candidate candidate : without_alternatives(named)) {
      std::erase_if(candidate.alternatives, [&](const LockedRow* other) {
        return std::ranges::find(named, other, &Candidate::locked) == named.end();
      });
      chosen.push_back(std::move(candidate));
    }
  }

  // If all are hopeless, trying the first gives the reason.
  const auto hopeless = [&](const Candidate& candidate) {
    return !candidate.row.declared &&
           (!candidate.row.is_complete() || project_.lock.was_dropped(candidate.digest));
  };
  if (!std::ranges::all_of(chosen, hopeless)) std::erase_if(chosen, hopeless);

  FreshRows fresh;
  std::set<std::string> seen;
  Precedents precedents(project_.lock);
  for (const Candidate& candidate : chosen) {
    if (!seen.insert(candidate.row.name).second) continue;
    if (candidate.locked == nullptr && stale == StaleRows::refuse) {
      throw Error(Code::stale,
                  fmt::format("the row {} is stale, or is not in {}", candidate.row.name,
                              project_.location.lock_name()),
                  "run `provision lock`");
    }
    const std::vector<LockedRow> family = candidate.locked == nullptr
                                              ? or_throw(lock_family(candidate, precedents, {}))
                                              : family_in_lock(candidate);
    choose_member(with_family(candidate, family), host_of, fresh);
    for (const LockedRow& row : family) {
      if (row.text.empty()) fresh.unsaved.push_back(row);
    }
    precedents.add(family[0]);
  }
  if (names.empty() && !fresh.chosen.empty() && fresh.other_vendors.size() >= fresh.chosen.size())
    throw Error(fresh.other_vendors[0]);
  std::erase_if(fresh.left_out,
                [&](const std::string& name) { return find_named(fresh.chosen, name) != nullptr; });
  return fresh;
}

void FreshRows::mention_left_out(Reporter& reporter) const {
  if (left_out.empty()) return;
  reporter.info(fmt::format(
      "Left out, as rows for other hosts: {}; choose them with --row, or with --gpu and --driver",
      join_some(left_out, 6)));
}

}  // namespace provision
