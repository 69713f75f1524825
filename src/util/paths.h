#pragma once

// Questions about paths, and changes to folders. "Absent" means that the system said so (ENOENT or
// ENOTDIR). Every other failure is an Error with the path and the reason, except in the two
// functions whose names and comments say what they let pass: `is_allowed` and `remove_debris`.

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace provision {

namespace fs = std::filesystem;

/// Whether an errno says that there is nothing at a path.
bool means_absent(int number);

enum class Links { follow, keep };
/// Nothing if the path is absent.
std::optional<struct stat> status_of(const fs::path& path, Links links);

/// True for a dangling link too.
bool path_exists(const fs::path& path);
bool is_link(const fs::path& path);
/// These two follow links.
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);
/// A folder, and not a link to one.
bool is_real_folder(const fs::path& path);

/// Whether both exist and are one file or folder.
bool is_same_file(const fs::path& a, const fs::path& b);

enum class Use { see, read, write, run };
/// False if the path is absent, is closed to this user, or can name no file. It is for places
/// that are only worth a look, such as a folder on PATH or another user's home.
bool is_allowed(const fs::path& path, Use use);
/// The errno that makes that false, or else zero.
int refusal_of_use(const fs::path& path, Use use);

fs::path current_folder();
/// Absolute, with no `.`, `..` or trailing slash. Links are kept.
fs::path absolute_path(const fs::path& path);
/// Absolute, with every link followed as far as the path exists.
fs::path real_path(const fs::path& path);
/// The path that leads from `folder` to `target`, by whichever link the folder is reached.
fs::path relative_path(const fs::path& target, const fs::path& folder);
/// Whether one normal path is the other, or lies below it. No link is followed.
bool is_within(std::string_view path, std::string_view folder);
/// `path`, or the closest folder above it that exists.
fs::path nearest_existing(const fs::path& path);

/// Sorted names; none if the folder is absent.
std::vector<std::string> list_folder(const fs::path& folder);
/// Sorted paths, relative to `folder`, of everything below it that is not a folder.
std::vector<std::string> list_files(const fs::path& folder);
uint64_t tree_size(const fs::path& folder);

void make_folders(const fs::path& path);
/// `link` must not exist.
void make_link(const fs::path& target, const fs::path& link);
void rename_path(const fs::path& from, const fs::path& to);
/// False if it is absent or not empty.
bool remove_if_empty(const fs::path& folder);
/// Removes a file, a link, or a folder with its contents. It may be absent.
void remove_tree(const fs::path& path);
/// The same, ignoring errors: for what nothing will read again. False if some of it stays.
bool remove_debris(const fs::path& path) noexcept;

/// A fresh folder inside `parent` that is removed with its contents.
class TempDir {
 public:
  explicit TempDir(const fs::path& parent);
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() { remove_debris(path_); }
  const fs::path& path() const { return path_; }

  /// Whether a killed process may have left a folder of this name.
  static bool is_name(std::string_view name);

 private:
  fs::path path_;
};

}  // namespace provision
