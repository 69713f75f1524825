#pragma once

// Changes an environment wholly or not at all. New files are staged inside it, the journal is
// written, the steps are taken, and a marker commits them; the disk is flushed between phases.
//
//   STATE/pending/    the transaction under way
//   STATE/previous/   the last one that `rollback` can undo

#include "install/environment.h"
#include "install/journal.h"

namespace provision {

struct NewFile {
  /// Absolute.
  std::string target;
  /// The file to link from. If empty, `contents` are written.
  std::string source;
  std::string contents;
  Stamp stamp;
  /// Never a hard link: the mode differs from the source's, or the source is a symbolic link.
  bool own_copy = false;
};

/// Both lists are carried out in order, removals first.
struct Changes {
  Strings removals;
  /// Of two with the same target, the later one counts.
  std::vector<NewFile> additions;
  /// The packages concerned, for `rollback`.
  Strings packages;
};

struct CommitOptions {
  enum class History {
    /// `rollback` will undo this transaction.
    replace,
    /// It will still undo the one before: this one only repairs.
    keep,
    /// It will have nothing to undo.
    drop
  };

  History history = History::replace;
  LinkMode link_mode = LinkMode::clone;
  unsigned threads = 1;
  /// Called before each step and after the last. Tests stop a transaction here.
  std::function<void(size_t step)> checkpoint;
};

/// The caller holds the environment's lock. If this throws, nothing has changed.
void commit(const Environment& environment, const Changes& changes, const CommitOptions& options,
            Reporter& reporter);

/// Finishes or undoes a transaction that was killed. The caller holds the lock.
void recover(const Environment& environment, Reporter& reporter);

/// What the last transaction displaced.
struct PreviousState {
  Strings packages;
  /// In the order to put them back, metadata last.
  std::vector<NewFile> files;
  /// What it wrote that belongs to no package.
  Strings own_files;

  static std::optional<PreviousState> of(const Environment& environment);
};

}  // namespace provision
