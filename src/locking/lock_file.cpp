#include "locking/lock_file.h"

#include "util/process.h"

namespace provision {
namespace {

/// Empty if the lock has no such row.
std::string text_of_row(const Lock& lock, const std::string& name) {
  const LockedRow* row = find_named(lock.rows, name);
  if (row == nullptr) return "";
  Lock alone{.rows = {*row}};
  alone.rows[0].text.clear();
  return alone.str();
}

void put_row(Lock& lock, const LockedRow& row, const std::map<std::string, size_t>& positions) {
  const bool is_base = row.alternative.empty();
  std::erase_if(lock.rows, [&](const LockedRow& old) {
    const bool former_name = old.digest == row.digest && !positions.contains(old.name);
    const bool stale_alternative = is_base && old.base_name() == row.name &&
                                   old.digest != old.alternative.digest_under(row.digest);
    return old.name == row.name || former_name || stale_alternative;
  });
  std::erase_if(lock.dropped, [&](const DroppedRow& old) { return old.name == row.name; });
  const size_t own = positions.contains(row.base_name()) ? positions.at(row.base_name()) : 0;
  // A base row goes before its alternatives, and a new alternative after the others.
  const auto later = [&](const LockedRow& other) {
    const auto position = positions.find(other.base_name());
    return position != positions.end() &&
           (position->second > own || (is_base && other.base_name() == row.name));
  };
  lock.rows.insert(std::ranges::find_if(lock.rows, later), row);
}

/// The lock that another process has written, if it has left these rows alone.
Lock newer_lock(const Project& project, const FileContents& current,
                const std::vector<LockedRow>& rows) {
  if (!current) throw LockChanged(project.location);
  Lock lock = Lock::parse(*current, project.location.lock_name());
  for (const LockedRow& row : rows) {
    const std::string theirs = text_of_row(lock, row.name);
    if (theirs != text_of_row(project.lock, row.name) &&
        theirs != text_of_row({.rows = {row}}, row.name))
      throw LockChanged(project.location);
  }
  return lock;
}

/// Many a .gitignore has `*.lock`. It is told once, when the file is first written.
void warn_if_ignored(const Project& project, Reporter& reporter) {
  const fs::path lock = project.location.lock_path();
  if (project.local_lock || project.location.is_remote() ||
      lock.parent_path() != project.location.folder)
    return;
  const auto is_ignored = [&](const fs::path& git, const fs::path& file) {
    return run({.arguments = {git, "check-ignore", "--quiet", file}, .folder = lock.parent_path()})
        .ok();
  };
  fs::path repository = lock.parent_path();
  while (repository != repository.root_path() && !is_allowed(repository / ".git", Use::see))
    repository = repository.parent_path();
  const fs::path git = repository == repository.root_path() ? fs::path() : find_program("git");
  if (!git.empty() && is_ignored(git, lock) && !is_ignored(git, project.location.path()))
    reporter.warn(fmt::format("git ignores {0}; commit it with `git add -f {0}`",
                              project.location.lock_name()));
}

}  // namespace

std::unique_ptr<FileUpdate> save_lock(const Project& project, const Lock& lock,
                                      Reporter& reporter) {
  warn_if_ignored(project, reporter);
  const std::string text = lock.str();
  const auto whole_lock = [&](const FileContents& current) {
    if (current != project.local_lock && current != text) throw LockChanged(project.location);
    return FileContents(text);
  };
  return std::make_unique<FileUpdate>(project.location.lock_path(), whole_lock, reporter);
}

std::unique_ptr<FileUpdate> save_rows(const Project& project, const std::vector<LockedRow>& rows,
                                      const std::vector<Candidate>& candidates, Reporter& reporter,
                                      const std::optional<LockedBase>& base) {
  warn_if_ignored(project, reporter);
  std::map<std::string, size_t> positions;
  for (const Candidate& candidate : candidates)
    positions.emplace(candidate.row.name, positions.size());
  const auto with_rows = [&](const FileContents& current) {
    Lock lock = current == project.local_lock ? project.lock : newer_lock(project, current, rows);
    for (const LockedRow& row : rows) put_row(lock, row, positions);
    if (base) lock.put(*base);
    return lock.str();
  };
  return std::make_unique<FileUpdate>(project.location.lock_path(), with_rows, reporter);
}

}  // namespace provision
