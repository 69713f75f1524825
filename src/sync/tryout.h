#pragma once

#include "check/import_search.h"
#include "sync/sync_plan.h"

namespace provision {

/// Imports with other versions of some packages, and leaves the environment alone: they go into a
/// scratch folder that Python searches first. What they would remove stays visible, so only a trial
/// of the real change is proof.
class Tryout {
 public:
  /// Of a row, the packages that the environment does not have as they are.
  using Differences = std::function<LockedRow(const LockedRow&)>;

  Tryout(SyncServices services, ImportTrial trial, Differences differences)
      : services_(std::move(services)),
        trial_(std::move(trial)),
        differences_(std::move(differences)) {}

  std::optional<Finding> again(const LockedRow& row, const Finding& failed);
  Findings of_all(const LockedRow& row, const Findings& failed);
  /// The same, with whatever requires a package that differs, and imports as things are.
  Findings of_all_and_dependents(const LockedRow& row, const Findings& failed);
  /// Fills in `try_again`, `try_all` and `settle_on`, for as long as this object lives.
  void serve(ImportSearchServices& search);

 private:
  ImportTrial trial_with(const LockedRow& row, const fs::path& scratch);
  void install(const LockedRow& arriving, const Environment& venv);
  /// Where the disk is short of room, drops what was fetched for other tries than this one.
  void make_room_for(const LockedRow& arriving);
  void drop_all_but(const LockedRow& arriving);

  SyncServices services_;
  ImportTrial trial_;
  Differences differences_;
  /// The size by SHA256 of each wheel that the cache has only for a try.
  std::map<std::string, uint64_t> fetched_;
};

}  // namespace provision
