#include "install/transaction.h"

#include <sys/stat.h>

#include <array>
#include <cstring>
#include <map>

#include "install/other_installers.h"
#include "install/steps.h"
#include "util/error.h"
#include "util/interrupt.h"
#include "util/parallel.h"

namespace provision {
namespace {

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

/// The journal goes first: without it the rest is only debris.
void discard(const fs::path& folder) {
  remove_tree(folder / "journal");
  remove_tree(folder);
}

std::string_view folder_part(std::string_view path) {
  const void* slash = memrchr(path.data(), '/', path.size());
  return path.substr(0, slash == nullptr ? 0 : static_cast<const char*>(slash) - path.data() + 1);
}

void stage_file(const NewFile& file, const std::string& path, Linker& linker) {
  if (file.source.empty()) {
    const File written = File::create(path, file.stamp.executable);
    written.write(file.contents);
    const timespec time{file.stamp.mtime_ns / 1'000'000'000, file.stamp.mtime_ns % 1'000'000'000};
    futimens(written.fd(), std::array{time, time}.data());
  } else if (file.own_copy) {
    copy_path(file.source, path);
    if (file.stamp.executable && !fs::is_symlink(path)) chmod(path.c_str(), 0755);
  } else {
    linker.link(file.source.c_str(), path.c_str());
  }
}

/// Fills one folder. Open folders spare the kernel two long path walks for every file.
void stage_folder(const std::string& folder, const std::vector<const Steps::Staged*>& files,
                  Linker& linker) {
  const File target = File::open_read(folder);
  File source;
  std::string_view source_path;
  for (const Steps::Staged* staged : files) {
    const NewFile& file = *staged->file;
    const char* name = staged->path.c_str() + folder_part(staged->path).size();
    try {
      if (file.source.empty() || file.own_copy) {
        stage_file(file, folder + name, linker);
        continue;
      }
      if (folder_part(file.source) != source_path) {
        source_path = folder_part(file.source);
        source = File::open_read(source_path);
      }
      linker.link(file.source.c_str() + source_path.size(), name, source.fd(), target.fd());
    } catch (const Error& error) {
      throw error.within(fmt::format("installing {}", file.target));
    }
  }
}

void stage(const Steps& plan, const fs::path& folder, const CommitOptions& options,
           Reporter& reporter) {
  std::map<std::string_view, std::vector<const Steps::Staged*>> by_folder;
  uint64_t bytes = 0;
  auto last = by_folder.end();
  for (const Steps::Staged& staged : plan.files) {
    last = by_folder.try_emplace(last, folder_part(staged.path));
    last->second.push_back(&staged);
    bytes += staged.file->stamp.size;
  }
  const auto linked =
      std::find_if(plan.files.begin(), plan.files.end(),
                   [](const Steps::Staged& staged) { return !staged.file->source.empty(); });
  if (linked != plan.files.end() &&
      (options.link_mode == LinkMode::copy || !same_volume(linked->file->source, folder)))
    require_space(folder, bytes, "the installation");
  std::vector<decltype(by_folder)::const_pointer> folders;
  for (const auto& entry : by_folder) folders.push_back(&entry);
  Linker linker(options.link_mode);
  parallel_for(folders.size(), options.threads, [&](size_t i) {
    const std::string path = fmt::format("{}/{}", folder.native(), folders[i]->first);
    if (mkdir(path.c_str(), 0777) != 0) make_folders(path);
    stage_folder(path, folders[i]->second, linker);
  });
  if (linker.fell_back_to_copy())
    reporter.info("Copied the files, since the cache cannot be linked into this environment");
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

void undo(const Environment& environment, const Journal& journal, const Spared& spared = {}) {
  journal.undo_all(spared);
  flush_volume(environment.state());
  discard(pending_of(environment));
}

}  // namespace

void commit(const Environment& environment, const Changes& changes, const CommitOptions& options,
            Reporter& reporter) {
  const fs::path pending = pending_of(environment);
  const bool first = !path_exists(environment.state());
  const auto leave_no_trace = [&] { discard(first ? environment.state() : pending); };
  std::optional<Journal> journal;
  try {
    for (const char* name : {"new", "old"}) make_folders(pending / name);
    Steps plan = Steps::of(environment, changes);
    stage(plan, pending / "new", options, reporter);
    File::create(pending / "packages").write(join(changes.packages, "\n"));
    File::create(pending / "uncommitted");
    reporter.debug(fmt::format("Staged {}", counted(plan.files.size(), "file")));
    // Undoing takes a missing new/N for a step begun, so where old files are at stake the staged
    // ones must be on disk before the journal is.
    if (any_of(plan.steps, [](const Step& step) { return step.kind == Step::Kind::take; }))
      flush_volume(pending);
    journal.emplace(pending, std::move(plan.steps));
    journal->write(environment.prefix);
  } catch (...) {
    remove_tree(pending / "journal");
    leave_no_trace();
    throw;
  }
  try {
    for (size_t step = 0; step <= journal->steps().size(); ++step) {
      throw_if_interrupted();
      if (options.checkpoint) options.checkpoint(step);
      if (step < journal->steps().size()) journal->perform(step);
    }
    flush_volume(pending);
    rename_path(pending / "uncommitted", pending / marker_name(options.history));
  } catch (...) {
    undo(environment, *journal);
    leave_no_trace();
    throw;
  }
  try {
    File::open_read(pending).flush();
    finish(environment, options.history);
  } catch (const Error& error) {
    // The change counts already, and the next command tidies up.
    reporter.warn(error.what());
  }
  reporter.debug(fmt::format("Committed {}", counted(journal->steps().size(), "step")));
}

void recover(const Environment& environment, Reporter& reporter) {
  const fs::path pending = pending_of(environment);
  if (!path_exists(pending)) return;
  const auto journal = Journal::read(pending, environment.prefix);
  if (!journal) {
    discard(pending);
    return;
  }
  for (const History history : {History::replace, History::keep, History::drop}) {
    if (!path_exists(pending / marker_name(history))) continue;
    reporter.info("Finishing a change that was interrupted");
    finish(environment, history);
    return;
  }
  reporter.info("Undoing a change that was interrupted");
  undo(environment, *journal, work_of_others(environment, *journal));
}

std::optional<PreviousState> PreviousState::of(const Environment& environment) {
  const auto journal = Journal::read(previous_of(environment), environment.prefix);
  if (!journal) return std::nullopt;
  PreviousState previous{words(read_file(previous_of(environment) / "packages"))};
  for (size_t step = journal->steps().size(); step-- > 0;) {
    const auto& [kind, path] = journal->steps()[step];
    if (kind == Step::Kind::place &&
        (path == environment.inheritance_file() || path == environment.state() / "state.json"))
      previous.own_files.push_back(path);
    if (kind != Step::Kind::take) continue;
    const std::string source = journal->taken(step);
    previous.files.push_back({.target = path,
                              .source = source,
                              .stamp = stamp_of(source.c_str()).value_or(Stamp{}),
                              .own_copy = fs::is_symlink(source)});
  }
  // A file that was merely in the way was taken late, and still goes back before any metadata.
  std::stable_partition(previous.files.begin(), previous.files.end(),
                        [](const NewFile& file) { return !has(file.target, ".dist-info/"); });
  return previous;
}

}  // namespace provision
