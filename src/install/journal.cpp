#include "install/journal.h"

#include <unistd.h>

#include <cerrno>

#include "util/error.h"
#include "util/text.h"
#include "util/volume.h"

namespace provision {
namespace {

constexpr std::string_view heading = "provision-journal 1";

std::string arriving(const std::string& path) {
  return path + ".provision-new";
}

/// False if the two are on different mounts.
bool try_rename(const std::string& from, const std::string& to, const std::string& subject) {
  if (rename(from.c_str(), to.c_str()) == 0) return true;
  if (errno != EXDEV) throw system_failure("replace", subject, errno);
  return false;
}

/// Copies a file or folder to another mount, where it appears whole or not at all.
void copy_across(const std::string& from, const std::string& to) {
  const fs::path temporary = arriving(to);
  remove_tree(temporary);
  if (is_folder(from) && !fs::is_symlink(from)) {
    for (const std::string& file : list_files(from)) {
      make_folders((temporary / file).parent_path());
      copy_path(fs::path(from) / file, temporary / file);
    }
  } else {
    copy_path(from, temporary);
  }
  flush_volume(temporary.parent_path());
  rename_path(temporary, to);
}

void move_file(const std::string& from, const std::string& to, const std::string& subject) {
  if (try_rename(from, to, subject)) return;
  copy_across(from, to);
  if (unlink(from.c_str()) != 0) throw system_failure("remove", from, errno);
}

bool holds_any(const std::string& path, const std::set<std::string>& files) {
  const auto next = files.lower_bound(path + "/");
  return files.contains(path) || (next != files.end() && next->starts_with(path + "/"));
}

void remove_except(const std::string& path, const std::set<std::string>& kept) {
  if (holds_any(path, kept)) {
    for (const std::string& name : list_folder(path))
      remove_except(fmt::format("{}/{}", path, name), kept);
    return;
  }
  std::error_code problem;
  fs::remove_all(path, problem);
  if (problem && path_exists(path)) throw system_failure("remove", path, problem.value());
}

}  // namespace

std::optional<Journal> Journal::read(const fs::path& folder, const fs::path& prefix) {
  const Strings records = split(try_read_file(folder / "journal").value_or(""), '\0');
  if (records.size() < 3 || records[records.size() - 2] != "end") return std::nullopt;
  if (records[0] != heading)
    throw Error(Code::usage,
                fmt::format("{} was last changed by a newer provision", prefix.string()),
                "upgrade provision");
  std::vector<Step> steps;
  for (size_t i = 1; i + 2 < records.size(); ++i) {
    if (records[i].size() < 2) return std::nullopt;
    steps.push_back({static_cast<Step::Kind>(records[i][0]),
                     (prefix / records[i].substr(1)).lexically_normal()});
  }
  return Journal(folder, std::move(steps));
}

void Journal::write(const fs::path& prefix) const {
  std::string text(heading);
  const std::string inside = (prefix / "").native();
  for (const Step& step : steps_) {
    text += {'\0', static_cast<char>(step.kind)};
    text += step.path.starts_with(inside) ? step.path.substr(inside.size()) : step.path;
  }
  write_atomically(folder_ / "journal", text.append("\0end\0", 5));
}

std::string Journal::staged(size_t step) const {
  return fmt::format("{}/new/{}", folder_.native(), step);
}

std::string Journal::taken(size_t step) const {
  return fmt::format("{}/old/{}", folder_.native(), step);
}

void Journal::perform(size_t step) const {
  const std::string& path = steps_[step].path;
  if (steps_[step].kind == Step::Kind::take) {
    move_file(path, taken(step), path);
  } else if (steps_[step].kind == Step::Kind::remove_folder) {
    if (rmdir(path.c_str()) != 0 && errno != ENOENT) throw system_failure("remove", path, errno);
  } else if (!try_rename(staged(step), path, path)) {
    // The absence of new/N is what says that the step has begun.
    const std::string moving = staged(step) + ".moving";
    rename_path(staged(step), moving);
    copy_across(moving, path);
  }
}

int64_t Journal::time_ns() const {
  return stamp_of((folder_ / "journal").c_str()).value_or(Stamp{}).mtime_ns;
}

void Journal::undo(size_t step, const Spared& spared) const {
  const std::string& path = steps_[step].path;
  const bool stays_away = spared.superseded.contains(path) || spared.kept.contains(path);
  if (steps_[step].kind == Step::Kind::take) {
    if (stays_away || !path_exists(taken(step))) return;
    make_folders(fs::path(path).parent_path());
    move_file(taken(step), path, path);
  } else if (steps_[step].kind == Step::Kind::remove_folder) {
    if (!stays_away) make_folders(path);
  } else if (!path_exists(staged(step)) &&
             (holds_any(path, spared.kept) || rename(path.c_str(), staged(step).c_str()) != 0)) {
    // It is shared, on another mount, or already gone. new/N must exist again, or a second undo
    // would remove the old file that the first has put back.
    remove_except(path, spared.kept);
    remove_tree(arriving(path));
    if (rename((staged(step) + ".moving").c_str(), staged(step).c_str()) != 0)
      File::create(staged(step));
  }
}

void Journal::undo_all(const Spared& spared) const {
  for (size_t step = steps_.size(); step-- > 0;) undo(step, spared);
}

}  // namespace provision
