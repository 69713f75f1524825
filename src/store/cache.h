#pragma once

// The cache's folders. A new layout takes a new `vN`, and must go on reading `v1`: an offline
// machine may have its wheels nowhere else.
//
//   v1/wheels/SHA256/archive    the bytes, verified; it may have been dropped
//   v1/wheels/SHA256/tree/      a wheel unpacked
//   v1/wheels/SHA256/table      each file's hash, size and time; written last
//   v1/wheels/SHA256/bytecode/  see module_cache.h
//   v1/bases/ID/               a base image unpacked, or a Python for images
//   v1/partial/ID/              a download under way, which a later run resumes
//   v1/locks/ID                 held while ID is fetched or mended
//   v1/facts/KIND/ID            small derived values: what binaries hold, metadata, interpreters
//   v1/git, logs, tools, tmp    clones, build logs, uv's cache, and scratch folders

#include <chrono>

#include "util/volume.h"

namespace provision {

class Cache {
 public:
  Cache(const fs::path& root, Reporter& reporter)
      : root_(absolute_path(root)), reporter_(reporter) {}
  static fs::path default_root();

  const fs::path& root() const { return root_; }
  fs::path path(std::string_view relative) const { return root_ / "v1" / relative; }
  fs::path entry(const std::string& sha256) const { return path("wheels") / sha256; }

  /// Keeps `prune` and `clean` waiting while this process lives. Call before relying on an entry.
  void use();
  FileLock lock(const std::string& id, std::string_view subject);
  TempDir scratch();

  /// Nothing also if it cannot be read, since a fact can be derived again.
  std::optional<std::string> recall(std::string_view kind, const std::string& id) const;
  /// The fact of the kind "built": a wheel's place in a bundle. Making it again can take hours,
  /// so here an error is an error.
  std::optional<std::string> built(const std::string& identity) const;
  /// Best effort: a full or read-only cache only costs time.
  void remember(std::string_view kind, const std::string& id, std::string_view value) const;

  void forget(std::string_view kind, const std::string& id) const;
  /// Keeps an entry from `prune`.
  void mark_used(const std::string& sha256) const;
  /// The folder `bases/ID`. If it is not there yet, `fill` makes its contents in an empty one.
  fs::path base(const std::string& id, std::string_view subject,
                const std::function<void(const fs::path&)>& fill);

  /// Removes the archive of every unpacked wheel that was not built here. Returns the bytes freed.
  uint64_t drop_archives() const;
  /// Removes all compiled modules. False if there were none.
  bool drop_bytecode() const;

  struct Pruning {
    /// Also `drop_archives`.
    bool archives = false;
    /// Drop entries that have not been used for this long.
    std::chrono::hours unused = std::chrono::hours(30 * 24);
  };
  /// Both wait for other processes to finish, and return the bytes freed.
  uint64_t prune(const Pruning& pruning);
  uint64_t clean();
  uint64_t size() const { return tree_size(path("")); }

 private:
  FileLock lock_out_others();

  fs::path root_;
  Reporter& reporter_;
  std::mutex mutex_;
  std::optional<FileLock> in_use_;
};

}  // namespace provision
