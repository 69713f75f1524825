#pragma once

#include <deque>

#include "check/row_verdict.h"
#include "locking/project_locker.h"
#include "locking/row_selector.h"

namespace provision {

/// One row, in one set of versions, that `apply` may install.
struct Attempt {
  Candidate candidate;
  /// Its versions, if they are not the first that it was locked with.
  std::optional<LockedRow> moved;
  /// What the earlier sets of versions have shown, and how many of those there were.
  Limits limits;
  int moves = 0;
  /// The first of them that could be installed with warnings.
  std::optional<LockedRow> tolerable;
  /// They come from a search for versions that import, which has done what it could for parts.
  bool is_searched = false;
  /// No other versions are tried after these.
  bool is_final = false;

  LockedRow row() const { return moved ? *moved : candidate.locked->renamed(candidate.row.name); }
};

/// What `apply` has left to try. Whatever is learnt of one attempt may put others in its place:
/// the members of its family once it is locked, or other versions once its binaries are read or its
/// packages imported.
class AttemptQueue {
 public:
  AttemptQueue(ProjectLocker locker, const RowSelector& selector,
               const std::vector<Candidate>& rows, LockOptions options, Reporter& reporter);

  bool empty() const { return attempts_.empty(); }
  Attempt pop();

  bool is_locked(const Attempt& attempt) const;
  /// Locks it, and queues what comes of that.
  void lock(const Attempt& attempt);
  bool may_try_versions(const Attempt& attempt) const {
    return selector_.order.may_lock() && !attempt.is_final;
  }
  /// Its row within its own limits and these, with the `exact` versions. Nothing if there is none
  /// that fits the host.
  std::optional<LockedRow> row_within(const Attempt& attempt, Limits limits,
                                      const Requirements& exact) const;
  /// Whether it is to be installed. If not, it goes to `reject`.
  bool accepts(const Attempt& attempt, const RowVerdict& verdict) const;
  void reject(const Attempt& attempt, const RowVerdict& verdict);
  /// Gives it up, and says what comes next.
  void refuse(const Attempt& attempt, const Error& why);
  /// Why nothing could be installed, once the queue is empty.
  Error failure() const;

  /// What the lock needs in order to hold this row: it, and what was locked along with it.
  std::vector<LockedRow> unsaved_with(const LockedRow& row) const;
  /// The same, and the rest of its family locked again within its limits.
  std::vector<LockedRow> to_save_with(const LockedRow& row) const;

 private:
  const Candidate& base_of(const Row& row) const;
  bool needs_upgrade(const Row& row) const;
  bool has_row_for(const Alternative& alternative) const;
  void drop_family_of(const Row& row);
  void lock_family(const Attempt& attempt);
  void lock_alternative(Attempt attempt);
  bool may_move(const Attempt& attempt, const RowVerdict& verdict) const;
  std::optional<LockedRow> other_versions(const Attempt& attempt, const RowVerdict& verdict) const;
  void settle_for_first(Attempt attempt);

  ProjectLocker locker_;
  const RowSelector& selector_;
  LockOptions options_;
  Reporter& reporter_;
  std::deque<Attempt> attempts_;
  std::vector<Error> failures_;
  // What has been locked in this run, by the base row's name.
  std::map<std::string, std::vector<LockedRow>> families_;
  std::map<std::string, Candidate> bases_;
  std::deque<LockedRow> added_;
};

}  // namespace provision
