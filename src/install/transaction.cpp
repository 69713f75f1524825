#include "install/transaction.h"

#include "install/crash_proof.h"
#include "install/inventory.h"
#include "install/other_installers.h"
#include "install/staging.h"
#include "util/error.h"
#include "util/interrupt.h"
#include "util/parallel.h"
#include "util/replacement.h"

namespace provision {
namespace {

using Flush = CommitOptions::Flush;
using History = CommitOptions::History;

fs::path pending_of(const Environment& environment) {
  return environment.state() / "pending";
}

fs::path previous_of(const Environment& environment) {
  return environment.state() / "previous";
}

/// The marker is made with the journal, and only renamed to commit, which needs no free space.
const char* marker_name(History history) {
  if (history == History::keep) return "committed-keep";
  return history == History::drop ? "committed-drop" : "committed-replace";
}

/// The journal must be gone before anything else is: an undo that missed new/N would take step N
/// for begun, and remove what is at its path.
void discard(const fs::path& folder) {
  if (path_exists(folder / "journal")) {
    remove_tree(folder / "journal");
    File::open_read(folder).flush();
  }
  remove_tree(folder);
}

void write_new(const fs::path& path, std::string_view text) {
  File file = File::create(path);
  file.write(text);
  file.close();
}

/// On a busy disk each flush waits its turn for up to seconds, so they all wait at once.
void flush_together(const Strings& paths) {
  parallel_for(paths.size(), paths.size(), [&](size_t i) { File::open_read(paths[i]).flush(); });
}

/// Stages the new files, and writes the journal. Nothing outside `pending` changes.
Journal prepare(const Environment& environment, const Changes& changes,
                const CommitOptions& options, Reporter& reporter) {
  const fs::path pending = pending_of(environment);
  for (const char* name : {"new", "old"}) make_folders(pending / name);
  write_new(pending / "packages", join(changes.packages, "\n"));
  write_new(pending / "uncommitted", "");
  const Rights new_rights = stamp_of(File::open_read(pending / "uncommitted")).rights;

  const Steps plan = Steps::of(environment, changes);
  Journal journal(environment, pending, plan.steps);
  const auto stage_files = [&] {
    stage(plan, pending / "new", new_rights, options.link_mode, options.threads, reporter);
    reporter.debug(fmt::format("Staged {}", counted(plan.files.size(), "file")));
  };
  if (options.flush == Flush::now) {
    stage_files();
    // Undoing takes a missing new/N for a step begun, so where old files are at stake the staged
    // ones must be on disk before the journal is.
    if (std::ranges::any_of(plan.steps,
                            [](const Step& step) { return step.kind == Step::Kind::take; }))
      flush_volume(pending);
    journal.write();
    return journal;
  }

  Replacement draft(pending / "journal", journal.str(), Durable::no);
  Strings records;
  if (options.flush == Flush::later) {
    records = mark_as_unflushed(environment, changes);
    append(records, Strings{draft.temporary(), pending / "packages"});
    if (options.is_on_trial) write_new(records.emplace_back(pending / "on-trial"), "");
  }
  run_together(stage_files, [&] { flush_together(records); });
  draft.put_in_place();
  return journal;
}

void perform(const Environment& environment, const Journal& journal, const CommitOptions& options) {
  const fs::path pending = pending_of(environment);
  for (size_t step = 0; step <= journal.steps().size(); ++step) {
    throw_if_interrupted();
    if (options.checkpoint) options.checkpoint(step);
    if (step < journal.steps().size()) journal.perform(step);
  }
  if (options.approve) options.approve();
  if (options.flush == Flush::now) flush_volume(pending);
  throw_if_interrupted();
  rename_path(pending / "uncommitted", pending / marker_name(options.history));
}

void finish(const Environment& environment, History history) {
  const fs::path pending = pending_of(environment);
  if (history != History::keep) discard(previous_of(environment));
  if (history != History::replace) {
    discard(pending);
    return;
  }
  remove_tree(pending / "new");
  rename_path(pending, previous_of(environment));
}

/// For a transaction that has left no trace elsewhere. If it was the first, its mark goes too,
/// unless that is from before a crash, which may have taken a commit back, and `run` may redo it.
void abandon(const Environment& environment) {
  const UnflushedMark mark = unflushed_mark_of(environment);
  const bool is_void = mark.written() == UnflushedMark::Written::in_this_boot ||
                       path_exists(pending_of(environment) / "on-trial");
  if (is_void && !path_exists(State::path(environment))) remove_tree(mark.path());
  discard(pending_of(environment));
}

/// The old files are deleted only after each is back and on disk.
void undo(const Environment& environment, const Journal& journal) {
  journal.undo_all(work_of_others(environment, journal));
  flush_volume(environment.state());
  abandon(environment);
}

/// A second failure is only a warning, so that the first, which is the cause, is reported.
void take_back(const Environment& environment, const std::optional<Journal>& journal,
               History history, bool had_state, Reporter& reporter) {
  const fs::path pending = pending_of(environment);
  try {
    // On a network volume a rename can take effect and still report a failure.
    remove_tree(pending / marker_name(history));
    if (journal) undo(environment, *journal);
    abandon(environment);
    if (!had_state) remove_if_empty(environment.state());
  } catch (const Error& error) {
    reporter.warn(fmt::format("{}; the next command finishes undoing the change", error.what()));
  }
}

}  // namespace

void commit(const Environment& environment, const Changes& changes, const CommitOptions& options,
            Reporter& reporter) {
  const CriticalSection critical;
  // An earlier commit of this process may have failed to tidy up.
  recover(environment, reporter);
  const bool had_state = path_exists(environment.state());
  std::optional<Journal> journal;
  try {
    journal = prepare(environment, changes, options, reporter);
    perform(environment, *journal, options);
  } catch (...) {
    take_back(environment, journal, options.history, had_state, reporter);
    throw;
  }
  try {
    if (options.flush == Flush::now) {
      File::open_read(pending_of(environment)).flush();
      // Whether this has mended what a crash cost is for the caller to say.
      if (!awaits_proof(environment)) unflushed_mark_of(environment).remove();
    }
    finish(environment, options.history);
  } catch (const Error& error) {
    reporter.warn(
        fmt::format("{}; the change is made, and the next command tidies up", error.what()));
  }
  reporter.debug(fmt::format("Committed {}", counted(journal->steps().size(), "step")));
}

void recover(const Environment& environment, Reporter& reporter) {
  const fs::path pending = pending_of(environment);
  if (!path_exists(pending)) return;
  const CriticalSection critical;
  const auto journal = Journal::read(environment, pending);
  if (!journal) {
    abandon(environment);
    return;
  }
  for (const History history : {History::replace, History::keep, History::drop}) {
    if (!path_exists(pending / marker_name(history))) continue;
    reporter.info("Finishing a change that was interrupted");
    finish(environment, history);
    return;
  }
  reporter.info("Undoing a change that was interrupted");
  undo(environment, *journal);
}

std::optional<PreviousTransaction> PreviousTransaction::of(const Environment& environment) {
  auto journal = Journal::read(environment, previous_of(environment));
  if (!journal) return std::nullopt;
  return PreviousTransaction{std::move(*journal),
                             words(read_file(previous_of(environment) / "packages"))};
}

}  // namespace provision
