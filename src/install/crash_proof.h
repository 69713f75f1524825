#pragma once

// A new environment is not flushed, so a crash can cost it files. STATE/unflushed says so
// (util/unflushed_mark.h). Its note is a FileTable of the files that no receipt lists, the receipts
// among them, and its header has the contents of state.json, and each package's identity.

#include "install/environment.h"
#include "util/unflushed_mark.h"

namespace provision {

UnflushedMark unflushed_mark_of(const Environment& environment);
bool awaits_proof(const Environment& environment);
/// Writes that mark for the first changes to a new venv. Returns the files and folders that a proof
/// cannot start without, which the caller has to flush.
Strings mark_as_unflushed(const Environment& venv, const Changes& changes);

/// What a crash has cost an environment. A filesystem's journal keeps names and times in their
/// order, and bytes may lag behind. So a file that has another time, or that is missing although
/// its receipt came later, is somebody's own work, and no loss. With no journal, a missing file is
/// a loss.
struct CrashLosses {
  /// Absolute paths.
  Strings files;
  /// The packages that have lost files, each with its identity.
  std::map<std::string, std::string> packages;
  /// What is worthless for the same reason, and not missed: bytecode, and the metadata of packages
  /// whose receipts are lost.
  Strings debris;
  /// The text of state.json, if that is lost.
  std::string state;

  /// Reads every file that was installed.
  static CrashLosses of(const Environment& environment, unsigned threads);

  bool empty() const { return files.empty() && debris.empty() && state.empty(); }
  /// Empties the lost files, which is a damage that any `apply` sees and mends, and any proof too.
  void expose(const Environment& environment) const;
};

}  // namespace provision
