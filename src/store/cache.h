#pragma once

// The cache's folders. A new layout takes a new `vN`, and must go on reading `v1`: an offline
// machine may have its wheels nowhere else.
//
//   v1/wheels/SHA256/archive    the bytes, verified; it may have been dropped
//   v1/wheels/SHA256/tree/      a wheel unpacked
//   v1/wheels/SHA256/table      each file's hash, size and time; written last
//   v1/wheels/SHA256/bytecode/  see module_cache.h
//   v1/bases/ID/               a base image unpacked, or a Python for images
//   v1/environments/ID/         for `run --with` or a script: a manifest, its lock and a venv
//   v1/partial/ID/              a download under way, which a later run resumes
//   v1/locks/ID.lease/          held while ID is fetched or mended (util/lease.h)
//   v1/unflushed/SHA256         that wheel's tree may not be on the disk (util/unflushed_mark.h)
//   v1/facts/KIND/ID            small derived values: what binaries hold, metadata, interpreters
//   v1/git, logs, tools, tmp    clones, build logs, uv's cache, and scratch folders
//   holders/                    the processes that hold leases
//   users/, pruning.lease       a lease for each process that uses the cache, and that of `prune`
//   in-use                      on a local disk, also locked by each user, and by `prune` alone

#include <chrono>

#include "util/lease.h"
#include "util/replacement.h"
#include "util/text.h"
#include "util/unflushed_mark.h"
#include "util/volume.h"

namespace provision {

class Cache {
 public:
  Cache(const fs::path& root, Reporter& reporter)
      : root_(absolute_path(root)),
        reporter_(reporter),
        holder_(holders(), reporter, [] { return false; }) {}
  static fs::path default_root();

  const fs::path& root() const { return root_; }
  fs::path path(std::string_view relative) const { return root_ / "v1" / relative; }
  fs::path entry(const std::string& sha256) const { return path("wheels") / sha256; }

  /// Keeps `prune` and `clean` waiting while this process lives. Call before relying on an entry.
  void use();
  Lease lock(const std::string& id, std::string_view subject);
  /// For a caller that needs a LeaseHolder of its own.
  fs::path holders() const { return root_ / "holders"; }
  Lease lock(const std::string& id, std::string_view subject, LeaseHolder& holder);
  TempDir scratch();

  UnflushedMark unflushed(const std::string& sha256) const {
    return UnflushedMark(path("unflushed") / sha256);
  }
  /// Marks wheels whose trees are yet to be published, and waits for the marks. False where that
  /// will not do, and the trees themselves have to be flushed.
  bool mark_as_unflushed(const Strings& sha256s);
  /// Flushes the trees that were published in this boot, and takes their marks away. Best effort.
  void flush() const;

  /// Nothing also if it cannot be read, since a fact can be derived again.
  std::optional<std::string> recall(std::string_view kind, const std::string& id) const;
  /// The fact of the kind "built": a wheel's place in a bundle. Making it again can take hours,
  /// so here an error is an error.
  std::optional<std::string> built(const std::string& identity) const;
  /// Best effort: a full or read-only cache only costs time.
  void remember(std::string_view kind, const std::string& id, std::string_view value,
                Durable durable = Durable::no) const;
  void remember_built(const std::string& identity, std::string_view place) const {
    remember("built", identity, place, Durable::yes);
  }

  void forget(std::string_view kind, const std::string& id) const;
  /// Keeps an entry from `prune`.
  void mark_used(const std::string& sha256) const;
  /// The folder `bases/ID`. If it is not there yet, `fill` makes its contents in an empty one.
  fs::path base(const std::string& id, std::string_view subject,
                const std::function<void(const fs::path&)>& fill);

  /// The folder `environments/ID`, which only this user may read. It counts as used now.
  fs::path environment(const std::string& id);

  /// Whether wheels whose archives have this size would leave little of the disk.
  bool is_short_of_room_for(uint64_t bytes) const;
  /// Removes these entries and their unfinished downloads, which this process has done with. It
  /// waits for nobody: false if another process uses the cache, and so might need them.
  bool drop_if_alone(const Strings& sha256s);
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
  /// These wait for other processes to finish, and return the bytes freed.
  uint64_t prune(const Pruning& pruning);
  uint64_t clean();
  /// The same for only these entries.
  uint64_t clean(const Strings& sha256s);
  uint64_t size() const { return tree_size(path("")); }

 private:
  bool has_other_users();
  /// The lease that keeps newcomers waiting. Nothing while another process uses the cache.
  std::optional<Lease> try_to_be_alone();
  /// Runs `work` once no other process uses the cache. Returns the bytes that it frees.
  uint64_t free_alone(const std::function<void()>& work);
  void remove_unused(const Pruning& pruning) const;
  void remove_entry(const std::string& sha256) const;

  fs::path root_;
  Reporter& reporter_;
  std::mutex mutex_;
  bool is_in_use_ = false;
  LeaseHolder holder_;
  /// The lock needs no free space, and the lease is seen by every machine.
  std::optional<FileLock> in_use_here_;
  std::optional<Lease> in_use_everywhere_;
};

}  // namespace provision
