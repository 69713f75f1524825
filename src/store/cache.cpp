#include "store/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include "util/environ.h"
#include "util/error.h"
#include "util/replacement.h"
#include "util/text.h"

namespace provision {

fs::path Cache::default_root() {
  return xdg_folder("XDG_CACHE_HOME", ".cache") / "provision";
}

void Cache::use() {
  const std::lock_guard guard(mutex_);
  if (in_use_) return;
  make_folders(root_);
  // A read-only cache cannot be pruned either.
  if (is_allowed(root_, Use::write))
    in_use_.emplace(root_ / "in-use", "the cache", reporter_, FileLock::Kind::shared);
}

FileLock Cache::lock(const std::string& id, std::string_view subject) {
  use();
  make_folders(path("locks"));
  return {path("locks") / id, subject, reporter_};
}

TempDir Cache::scratch() {
  use();
  return TempDir(path("tmp"));
}

std::optional<std::string> Cache::recall(std::string_view kind, const std::string& id) const {
  try {
    return read_if_present(path("facts") / kind / id);
  } catch (const Error& error) {
    reporter_.debug(error.what());
    return std::nullopt;
  }
}

std::optional<std::string> Cache::built(const std::string& identity) const {
  return read_if_present(path("facts/built") / identity);
}

void Cache::remember(std::string_view kind, const std::string& id, std::string_view value) const {
  try {
    write_atomically(path("facts") / kind / id, value, Durable::no);
  } catch (const Error& error) {
    reporter_.debug(error.what());
  }
}

void Cache::forget(std::string_view kind, const std::string& id) const {
  remove_tree(path("facts") / kind / id);
}

void Cache::mark_used(const std::string& sha256) const {
  // An error is ignored: the cache may be read-only or another user's.
  utimensat(AT_FDCWD, entry(sha256).c_str(), nullptr, 0);
}

fs::path Cache::base(const std::string& id, std::string_view subject,
                     const std::function<void(const fs::path&)>& fill) {
  use();
  fs::path folder = real_path(path("bases")) / id;
  // Pruning removes the table first.
  const auto is_whole = [&] { return is_file(folder / "table"); };
  if (!is_whole()) {
    const FileLock alone = lock(id, subject);
    if (is_whole()) return folder;
    remove_tree(folder);
    make_folders(folder);
    fill(folder);
    flush_volume(folder);
    write_atomically(folder / "table", "");
  }
  utimensat(AT_FDCWD, folder.c_str(), nullptr, 0);
  return folder;
}

FileLock Cache::lock_out_others() {
  require_writable(root_);
  make_folders(root_);
  return {root_ / "in-use", "the cache", reporter_};
}

uint64_t Cache::drop_archives() const {
  std::string built_here;
  for (const std::string& id : list_folder(path("facts/built")))
    built_here += built(id).value_or("");
  uint64_t freed = 0;
  for (const std::string& name : list_folder(path("wheels"))) {
    const auto archive = stamp_of(entry(name) / "archive");
    if (!archive || !is_file(entry(name) / "table") || has(built_here, name)) continue;
    remove_tree(entry(name) / "archive");
    freed += archive->size;
  }
  return freed;
}

bool Cache::drop_bytecode() const {
  bool found = false;
  for (const std::string& name : list_folder(path("wheels"))) {
    if (!is_allowed(entry(name) / "bytecode", Use::write)) continue;
    remove_debris(entry(name) / "bytecode");
    found = true;
  }
  return found;
}

uint64_t Cache::prune(const Pruning& pruning) {
  const FileLock alone = lock_out_others();
  const uint64_t before = size();
  for (const char* debris : {"partial", "locks", "tmp"}) remove_tree(path(debris));
  for (const char* kind : {"wheels", "git", "logs", "bases"}) {
    for (const std::string& name : list_folder(path(kind))) {
      const fs::path folder = path(kind) / name;
      if (fs::file_time_type::clock::now() - fs::last_write_time(folder) > pruning.unused) {
        remove_tree(folder / "table");
        remove_tree(folder);
      }
    }
  }
  if (pruning.archives) drop_archives();
  return before - std::min(before, size());
}

uint64_t Cache::clean() {
  const FileLock alone = lock_out_others();
  const uint64_t before = size();
  // Only provision's own folder, in case --cache-dir names one that holds other things.
  // A process that has just started may add a fact meanwhile, so what stays gets a second go.
  if (!remove_debris(path(""))) remove_tree(path(""));
  return before - std::min(before, size());
}

}  // namespace provision
