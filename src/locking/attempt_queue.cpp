#include "locking/attempt_queue.h"

#include "rows/alternatives.h"

namespace provision {
namespace {

/// How many other sets of versions are tried for one row.
constexpr int most_moves = 5;

}  // namespace

AttemptQueue::AttemptQueue(ProjectLocker locker, const RowSelector& selector,
                           const std::vector<Candidate>& rows, LockOptions options,
                           Reporter& reporter)
    : locker_(std::move(locker)),
      selector_(selector),
      options_(std::move(options)),
      reporter_(reporter) {
  for (const Candidate& row : rows) attempts_.push_back({row});
}

Attempt AttemptQueue::pop() {
  Attempt attempt = std::move(attempts_.front());
  attempts_.pop_front();
  return attempt;
}

const Candidate& AttemptQueue::base_of(const Row& row) const {
  if (const auto found = bases_.find(row.base_name()); found != bases_.end()) return found->second;
  return *std::ranges::find(selector_.candidates, row.base_name(),
                            [](const Candidate& candidate) { return candidate.row.name; });
}

void AttemptQueue::drop_family_of(const Row& row) {
  std::erase_if(attempts_, [&](const Attempt& other) {
    return other.candidate.row.base_name() == row.base_name();
  });
}

bool AttemptQueue::needs_upgrade(const Row& row) const {
  return (options_.upgrade_all || !options_.upgrade.empty()) &&
         !families_.contains(row.base_name());
}

bool AttemptQueue::is_locked(const Attempt& attempt) const {
  return attempt.candidate.locked != nullptr && !needs_upgrade(attempt.candidate.row);
}

void AttemptQueue::lock(const Attempt& attempt) {
  const Row& row = attempt.candidate.row;
  if (selector_.order.holds_to_lock && attempt.candidate.locked == nullptr) {
    const Project& project = locker_.project();
    if (project.lock_bytes.empty())
      throw Error(
          Code::stale,
          fmt::format("--locked was given, and {} does not exist", project.location.lock_name()),
          "run `provision lock`, and commit the result");
    const bool present = find_named(project.lock.rows, row.name) != nullptr;
    throw Error(Code::stale,
                fmt::format("--locked was given, and the row {} {} {}", row.name,
                            present ? "is stale in" : "is not in", project.location.lock_name()),
                "run `provision lock`, and commit the result");
  }
  if (base_of(row).locked == nullptr || needs_upgrade(row)) {
    lock_family(attempt);
  } else {
    lock_alternative(attempt);
  }
}

void AttemptQueue::lock_family(const Attempt& attempt) {
  const Candidate base = base_of(attempt.candidate.row);
  drop_family_of(base.row);
  const auto family = locker_.lock_family(base, Precedents(locker_.project().lock), options_);
  if (!family) return refuse(attempt, family.why());
  const Candidate& locked = bases_[base.row.name] =
      with_family(base, families_[base.row.name] = *family);

  // Locking has read the pins' binaries and chosen torch, so more can be ruled out now.
  const Host& host = selector_.host;
  const bool may_grow = selector_.order.may_lock() &&
                        !missing_alternatives({locked}, host, selector_.glibc_is_open).empty();
  const bool names_alternative =
      !selector_.order.row.empty() && !attempt.candidate.row.alternative.empty();
  if (locked.alternatives.empty() && !may_grow && !names_alternative) {
    const auto why = conflict_after_locking(locked, host, selector_.terms, selector_.manifest_name);
    return why ? refuse(attempt, *why) : attempts_.push_front({locked});
  }
  RowSelector own = selector_;
  own.candidates = with_alternatives({locked});
  const auto fitting = own.choose(selector_.order.row);
  if (!fitting) return refuse(attempt, fitting.why());

  // A row that is declared for this host goes before another row's alternative.
  const Row& best = fitting->front().row;
  const bool waits =
      base.row.declared && best.name != base.row.name && has_row_for(best.alternative);
  const auto members = each_of(*fitting, [](const Candidate& member) { return Attempt{member}; });
  attempts_.insert(waits ? attempts_.end() : attempts_.begin(), members.begin(), members.end());
  if (waits)
    refuse(attempt,
           Conflict(fmt::format("{} is for {}", base.row.name, locked.key().backend.describe())));
}

/// Whether a row that is still to be tried is declared for the hosts of this alternative.
bool AttemptQueue::has_row_for(const Alternative& alternative) const {
  return std::ranges::any_of(attempts_, [&](const Attempt& other) {
    return other.candidate.row.alternative.empty() &&
           (!alternative.backend.is_cpu() || other.candidate.key().backend.is_cpu());
  });
}

void AttemptQueue::lock_alternative(Attempt attempt) {
  Candidate& alternative = attempt.candidate;
  const Candidate& base = base_of(alternative.row);
  const Host& host = selector_.host;
  const Mismatches of_base = mismatches_of(base, host, selector_.terms);
  Precedents precedents(locker_.project().lock);
  precedents.add(*base.locked);
  std::optional<Error> why;
  try {
    OrConflict<LockedRow> row = locker_.lock_one(alternative, precedents, options_);
    if (row) {
      alternative.locked = &added_.emplace_back(std::move(*row));
      why = conflict_after_locking(alternative, host, selector_.terms, selector_.manifest_name);
    } else if (of_base.empty()) {
      why = row.why();
    } else {
      why =
          Conflict(fmt::format("{} does not fit this host ({}): {}\n\nprovision {}", base.row.name,
                               host.describe(), of_base[0].describe(), row.why().what()),
                   fmt::format("{}; or {}", of_base[0].fix(), row.why().hint()));
    }
  } catch (const Error& error) {
    // An index that is down is no loss where the base row comes next, and will do.
    if (error.code() != Code::network || !of_base.empty() || attempts_.empty()) throw;
    why = error.within("cannot lock " + alternative.row.name);
  }
  if (why) return refuse(attempt, *why);
  attempts_.push_front(std::move(attempt));
}

bool AttemptQueue::may_move(const Attempt& attempt, const RowVerdict& verdict) const {
  return may_try_versions(attempt) && !verdict.limits.empty();
}

bool AttemptQueue::accepts(const Attempt& attempt, const RowVerdict& verdict) const {
  return !verdict.refusal && !may_move(attempt, verdict);
}

void AttemptQueue::reject(const Attempt& attempt, const RowVerdict& verdict) {
  if (!may_move(attempt, verdict)) {
    std::erase_if(attempts_, [&](const Attempt& other) {
      return other.candidate.row.base_name() == attempt.candidate.row.base_name() &&
             verdict.rules_out(other.candidate.key());
    });
    return refuse(
        attempt,
        (selector_.order.holds_to_lock ? verdict.refusal_with_way_out() : verdict.refusal).value());
  }
  Attempt next = attempt;
  if (!verdict.refusal && !next.tolerable) next.tolerable = attempt.row();
  append(next.limits, verdict.limits);
  next.is_searched = next.is_searched || verdict.moved;
  next.moved = next.moves++ < most_moves ? other_versions(next, verdict) : std::nullopt;
  if (!next.moved) return settle_for_first(std::move(next));
  attempts_.push_front(std::move(next));
}

std::optional<LockedRow> AttemptQueue::row_within(const Attempt& attempt, Limits limits,
                                                  const Requirements& exact) const {
  const Candidate& candidate = attempt.candidate;
  limits.insert(limits.begin(), attempt.limits.begin(), attempt.limits.end());
  OrConflict<LockedRow> locked = locker_.lock_within(limits, candidate, options_, exact);
  const std::optional<Error> why =
      locked ? conflict_after_locking({candidate.row, candidate.digest, &*locked}, selector_.host,
                                      selector_.terms, selector_.manifest_name)
             : locked.why();
  if (!why) return std::move(*locked);
  reporter_.debug(why->what());
  return std::nullopt;
}

/// The row locked again within its limits. Nothing if that is impossible, or changes nothing.
std::optional<LockedRow> AttemptQueue::other_versions(const Attempt& attempt,
                                                      const RowVerdict& verdict) const {
  std::optional<LockedRow> row = verdict.moved;
  try {
    if (!row) row = row_within(attempt, {}, {});
  } catch (const Error& error) {
    // What could be installed is not given up for want of an index.
    if (verdict.refusal || error.code() != Code::network) throw;
    reporter_.debug(error.what());
  }
  const LockedRow tried = attempt.row();
  Strings changes = row ? describe_changes(&tried, *row) : Strings{};
  if (changes.empty()) return std::nullopt;
  std::ranges::stable_partition(changes, [](const std::string& line) { return line[0] == '~'; });
  std::ranges::stable_partition(changes, [&](const std::string& line) {
    const std::optional<Requirement>& cause = verdict.limits[0].requirement;
    return cause && words(line).at(1) == cause->name;
  });
  if (verdict.limits[0].wants_toolkit) {
    reporter_.info(verdict.limits[0].reason + ", so the row gets a CUDA toolkit");
    return row;
  }
  reporter_.warn(fmt::format("{}\n  Trying other versions: {}", verdict.limits[0].reason,
                             replace_all(join_some(changes, 6), "~ ", "")));
  return row;
}

/// Goes back to versions that were tolerable, or else to the first, whose refusal is the one to
/// tell.
void AttemptQueue::settle_for_first(Attempt attempt) {
  if (!std::ranges::all_of(attempt.limits, &Limit::wants_toolkit))
    reporter_.info(
        fmt::format("No other versions were found to work; at most {} sets are tried", most_moves));
  attempt.moved = attempt.tolerable;
  attempt.is_final = true;
  attempts_.push_front(std::move(attempt));
}

void AttemptQueue::refuse(const Attempt& attempt, const Error& why) {
  if (attempt.moved && !attempt.is_final) {
    reporter_.info(why.what());
    return settle_for_first(attempt);
  }
  failures_.push_back(why);
  if (attempts_.empty()) return;
  reporter_.warn(fmt::format("{}\n\n  Trying the next row that fits, {}", why.what(),
                             attempts_.front().candidate.row.name));
}

Error AttemptQueue::failure() const {
  const Error& first = failures_.at(0);
  if (failures_.size() == 1) return first;
  return Conflict(fmt::format("{}\n\nThe other rows that fit failed too, the last because {}",
                              first.what(), failures_.back().what()),
                  first.hint())
      .with_details(first.details());
}

std::vector<LockedRow> AttemptQueue::to_save_with(const LockedRow& row) const {
  std::vector<LockedRow> rows = unsaved_with(row);
  if (row.limits.empty()) return rows;
  for (const Candidate& member : with_alternatives({base_of(row_of(row, false))})) {
    const auto is_news = [&](const Limit& limit) {
      const LockedPackage* package = find_named(member.locked->packages, limit.name);
      return package != nullptr && limit.is_on(*package) && !includes(member.locked->limits, limit);
    };
    if (member.row.name == row.name || std::ranges::none_of(row.limits, is_news)) continue;
    // One that cannot be locked stays as it is, which `lock --check` reports.
    try {
      OrConflict<LockedRow> within = locker_.lock_within(row.limits, member, options_);
      if (!within) continue;
      LockedRow* unsaved = find_named(rows, within->name);
      (unsaved == nullptr ? rows.emplace_back() : *unsaved) = std::move(*within);
    } catch (const Error& error) {
      if (error.code() != Code::network) throw;
    }
  }
  return rows;
}

std::vector<LockedRow> AttemptQueue::unsaved_with(const LockedRow& row) const {
  const auto family = families_.find(row.base_name());
  std::vector<LockedRow> rows;
  if (family != families_.end()) rows = family->second;
  if (LockedRow* own = find_named(rows, row.name)) {
    *own = row;
  } else if (row.text.empty()) {
    // A row that is written back as it was read has its text.
    rows.push_back(row);
  }
  return rows;
}

}  // namespace provision
