#pragma once

#include "host/host.h"
#include "locking/candidates.h"
#include "rows/precedents.h"
#include "solve/lock_request.h"

namespace provision {

struct LockOutcome {
  Lock lock;
  /// What changed in each row that did, by name.
  std::vector<std::pair<std::string, Strings>> changes;
  Strings removed_rows;
  bool differs = false;
};

struct FreshRows {
  std::vector<LockedRow> chosen;
  /// Those of them, and of their families, that the lock file does not have as they are.
  std::vector<LockedRow> unsaved;
  /// The other members of their families.
  Strings left_out;
  /// What keeps chosen rows from the host that they were chosen for.
  Strings mismatches;
  /// One for each chosen row that lacks its alternative for the vendor of that host.
  std::vector<Error> other_vendors;

  void mention_left_out(Reporter& reporter) const;
};

/// What becomes of a row that is missing from the lock, or stale there.
enum class StaleRows { refuse, lock };

using HostOf = std::function<Host()>;

/// Locks a project's rows, in memory. lock_file.h writes the results.
class ProjectLocker {
 public:
  ProjectLocker(Session& session, Project& project, LockServices services)
      : session_(session),
        project_(project),
        services_(std::move(services)),
        limits_(limits_in_force(project)) {}

  /// Keeps the versions that the row, or else other rows, have.
  OrConflict<LockedRow> lock_one(const Candidate& candidate, const Precedents& precedents,
                                 const LockOptions& options) const;
  /// A base row, and then those of its alternatives that can be solved.
  OrConflict<std::vector<LockedRow>> lock_family(const Candidate& base,
                                                 const Precedents& precedents,
                                                 const LockOptions& options) const;
  /// Locks a locked row again, within what its packages have shown, and with the `exact` versions.
  /// It says nothing that the first lock has said.
  OrConflict<LockedRow> lock_within(const Limits& limits, const Candidate& candidate,
                                    const LockOptions& options,
                                    const Requirements& exact = {}) const;
  /// Locks a row that the project might get, on the same terms, to see whether it could. It says
  /// and keeps nothing, and returns any failure.
  Either<LockedRow, Error> rehearse(Row row, const LockOptions& options = {}) const;

  const Project& project() const { return project_; }
  const LockServices& services() const { return services_; }

  /// Locks every row that is not fresh, or `only` those of that name.
  LockOutcome lock_all(const LockOptions& options, const std::string& only) const;

  /// The fresh lock entries of the rows called `names`, or of all. An alternative takes its base
  /// row's place only where it is named, or where --gpu or --driver calls for it. `host_of` is
  /// asked instead of those, if it is given.
  FreshRows fresh_rows(const Strings& names, StaleRows stale, const HostOf& host_of = {}) const;

 private:
  LockRequest request_for(const Candidate& candidate, const Precedents& precedents,
                          const LockOptions& options) const;
  OrConflict<LockedRow> carry_out(LockRequest request, const Candidate& candidate) const;
  void add_for_stated_gpus(const Candidate& base, std::vector<LockedRow>& family,
                           const Precedents& precedents, const LockOptions& options) const;
  std::optional<LockedRow> lock_spare(LockRequest request, const Candidate& candidate) const;
  void choose_member(const Candidate& base, const HostOf& host_of, FreshRows& fresh) const;

  Session& session_;
  Project& project_;
  LockServices services_;
  Limits limits_;
  /// Read when the first row is locked.
  mutable std::optional<ForeignLock> foreign_;
};

}  // namespace provision
