#pragma once

// Changes an environment wholly or not at all. New files are staged inside it, the journal is
// written, the steps are taken, the caller approves, and a marker commits them. The disk is flushed
// between phases, unless the environment has nothing to lose.
//
//   STATE/pending/    the transaction under way
//   STATE/previous/   the last one that `rollback` can undo

#include "install/changes.h"
#include "install/environment.h"
#include "install/journal.h"
#include "util/volume.h"

namespace provision {

struct CommitOptions {
  enum class History {
    /// `rollback` will undo this transaction.
    replace,
    /// It will still undo the one before: this one only repairs.
    keep,
    /// It will have nothing to undo.
    drop
  };

  enum class Flush {
    now,
    /// For a new environment, which is proved after a crash instead (install/crash_proof.h).
    later,
    /// For a scratch one, which nothing uses after a crash.
    never
  };

  History history = History::replace;
  LinkMode link_mode = LinkMode::clone;
  unsigned threads = 1;
  Flush flush = Flush::now;
  /// Called when every file is in place, and before the change counts. If it throws, or the process
  /// dies, the change is undone.
  std::function<void()> approve;
  /// `approve` tries the packages, so if a crash cuts this short, only another apply may redo it.
  bool is_on_trial = false;
  /// Called before each step and after the last. Tests stop a transaction here.
  std::function<void(size_t step)> checkpoint;
};

/// The caller holds the environment's lock. If this throws, nothing has changed, or after a second
/// failure, `recover` can still make that so.
void commit(const Environment& environment, const Changes& changes, const CommitOptions& options,
            Reporter& reporter);

/// Finishes or undoes a transaction that was killed. The caller holds the lock.
void recover(const Environment& environment, Reporter& reporter);

/// The journal of the transaction that `rollback` would undo, and the packages that it concerned.
struct PreviousTransaction {
  Journal journal;
  Strings packages;

  static std::optional<PreviousTransaction> of(const Environment& environment);
};

}  // namespace provision
