#include "util/paths.h"

#include <unistd.h>

#include <fcntl.h>
#include <cerrno>

#include "util/error.h"
#include "util/random.h"
#include "util/text.h"

namespace provision {
namespace {

bool has_type(const fs::path& path, Links links, mode_t type) {
  const auto status = status_of(path, links);
  return status && (status->st_mode & S_IFMT) == type;
}

int access_mode(Use use) {
  switch (use) {
    case Use::read:
      return R_OK;
    case Use::write:
      return W_OK;
    case Use::run:
      return X_OK;
    case Use::see:
      break;
  }
  return F_OK;
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::error_code problem;
  fs::directory_iterator at(folder, problem);
  if (means_absent(problem.value())) return {};
  std::vector<fs::directory_entry> entries;
  for (; !problem && at != fs::directory_iterator(); at.increment(problem)) entries.push_back(*at);
  if (problem) throw system_failure("list", folder.string(), problem.value());
  return entries;
}

/// The listing usually states the type, which spares a call for each entry.
bool is_subfolder(const fs::directory_entry& entry) {
  std::error_code problem;
  const bool link = entry.is_symlink(problem);
  const bool folder = !problem && !link && entry.is_directory(problem);
  if (problem && !means_absent(problem.value()))
    throw system_failure("examine", entry.path().string(), problem.value());
  return folder;
}

void add_files(const fs::path& folder, const std::string& prefix, Strings& paths) {
  for (const fs::directory_entry& entry : entries_of(folder)) {
    const std::string path = prefix + entry.path().filename().native();
    if (is_subfolder(entry)) {
      add_files(entry.path(), path + "/", paths);
    } else {
      paths.push_back(path);
    }
  }
}

void remove_entry(const fs::path& path, bool folder) {
  if (folder) {
    for (const fs::directory_entry& entry : entries_of(path))
      remove_entry(entry.path(), is_subfolder(entry));
  }
  const int result = folder ? rmdir(path.c_str()) : unlink(path.c_str());
  if (result != 0 && !means_absent(errno)) throw system_failure("remove", path.string(), errno);
}

}  // namespace

bool means_absent(int number) {
  return number == ENOENT || number == ENOTDIR;
}

std::optional<struct stat> status_of(const fs::path& path, Links links) {
  struct stat status {};
  const int flags = links == Links::keep ? AT_SYMLINK_NOFOLLOW : 0;
  if (fstatat(AT_FDCWD, path.c_str(), &status, flags) == 0) return status;
  if (means_absent(errno)) return std::nullopt;
  throw system_failure("examine", path.string(), errno);
}

bool path_exists(const fs::path& path) {
  return status_of(path, Links::keep).has_value();
}

bool is_link(const fs::path& path) {
  return has_type(path, Links::keep, S_IFLNK);
}

bool is_file(const fs::path& path) {
  return has_type(path, Links::follow, S_IFREG);
}

bool is_folder(const fs::path& path) {
  return has_type(path, Links::follow, S_IFDIR);
}

bool is_real_folder(const fs::path& path) {
  return has_type(path, Links::keep, S_IFDIR);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  const auto first = status_of(a, Links::follow);
  const auto second = status_of(b, Links::follow);
  return first && second && first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

bool is_allowed(const fs::path& path, Use use) {
  return refusal_of_use(path, use) == 0;
}

int refusal_of_use(const fs::path& path, Use use) {
  if (path.empty()) return ENOENT;
  if (access(path.c_str(), access_mode(use)) == 0) return 0;
  // A network volume can refuse for a moment, so only a second refusal counts as a rule.
  if (errno == EACCES && access(path.c_str(), access_mode(use)) == 0) return 0;
  const int number = errno;
  if (means_absent(number) ||
      includes(std::initializer_list<int>{EACCES, EPERM, EROFS, ETXTBSY, ELOOP, ENAMETOOLONG},
               number))
    return number;
  throw system_failure("examine", path.string(), number);
}

fs::path current_folder() {
  std::error_code problem;
  fs::path folder = fs::current_path(problem);
  if (problem) throw system_failure("find", "the current folder (.)", problem.value());
  return folder;
}

fs::path absolute_path(const fs::path& path) {
  const fs::path normal = (path.is_absolute() ? path : current_folder() / path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

fs::path real_path(const fs::path& path) {
  std::error_code problem;
  const fs::path real =
      fs::weakly_canonical(path.is_absolute() ? path : current_folder() / path, problem);
  if (problem) throw system_failure("follow", path.string(), problem.value());
  return absolute_path(real);
}

fs::path relative_path(const fs::path& target, const fs::path& folder) {
  const fs::path full = absolute_path(target);
  fs::path spelled = full.lexically_relative(absolute_path(folder));
  if (*spelled.begin() != "..") return spelled;
  // `..` leads out of the real folder, which need not be the way back along a link.
  const fs::path real_folder = real_path(folder);
  if (real_path(real_folder / spelled) == real_path(full)) return spelled;
  return (real_path(full.parent_path()) / full.filename()).lexically_relative(real_folder);
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/' || folder == "/");
}

fs::path nearest_existing(const fs::path& path) {
  fs::path found = absolute_path(path);
  while (!path_exists(found) && found.has_relative_path()) found = found.parent_path();
  return found;
}

Strings list_folder(const fs::path& folder) {
  Strings names;
  for (const fs::directory_entry& entry : entries_of(folder))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

Strings list_files(const fs::path& folder) {
  Strings paths;
  add_files(folder, "", paths);
  std::ranges::sort(paths);
  return paths;
}

uint64_t tree_size(const fs::path& folder) {
  uint64_t total = 0;
  for (const std::string& path : list_files(folder)) {
    const auto status = status_of(folder / path, Links::keep);
    if (status && S_ISREG(status->st_mode)) total += status->st_size;
  }
  return total;
}

void make_folders(const fs::path& path) {
  if (mkdir(path.c_str(), 0777) == 0) return;
  if (errno == ENOENT && path.has_relative_path() && path.has_parent_path()) {
    make_folders(path.parent_path());
    if (mkdir(path.c_str(), 0777) == 0) return;
  }
  const int number = errno;
  if (!is_folder(path)) throw system_failure("create", path.string(), number);
}

void make_link(const fs::path& target, const fs::path& link) {
  if (symlink(target.c_str(), link.c_str()) != 0)
    throw system_failure("create", link.string(), errno);
}

void rename_path(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) throw system_failure("write", to.string(), errno);
}

bool remove_if_empty(const fs::path& folder) {
  if (rmdir(folder.c_str()) == 0) return true;
  if (means_absent(errno) || errno == ENOTEMPTY || errno == EEXIST) return false;
  throw system_failure("remove", folder.string(), errno);
}

void remove_tree(const fs::path& path) {
  if (const auto status = status_of(path, Links::keep))
    remove_entry(path, S_ISDIR(status->st_mode));
}

bool remove_debris(const fs::path& path) noexcept {
  // A passing fault should not leave litter in the user's folder.
  for (int tries = 0; tries < 2; ++tries) {
    try {
      remove_tree(path);
      return true;
    } catch (const std::exception&) {
      continue;
    }
  }
  return false;
}

bool TempDir::is_name(std::string_view name) {
  return name.starts_with("tmp-") && is_hex(name.substr(4), 16);
}

TempDir::TempDir(const fs::path& parent) : path_(parent / fmt::format("tmp-{}", random_hex(8))) {
  make_folders(path_);
}

}  // namespace provision
