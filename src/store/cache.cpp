#include "store/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include "util/environ.h"
#include "util/error.h"
#include "util/interrupt.h"
#include "util/random.h"
#include "util/text.h"

namespace provision {
namespace {

/// A network volume remembers for a while that a path was absent, NFS for up to a minute. Listing
/// a folder always asks the server, so this waits until whatever is listed can be seen too.
void look_afresh(fs::path folder, const fs::path& relative) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (const fs::path& name : relative) {
    while (!path_exists(folder / name)) {
      if (!includes(list_folder(folder), name.string())) return;
      if (std::chrono::steady_clock::now() > deadline) return;
      sleep_interruptibly(std::chrono::milliseconds(100));
    }
    folder /= name;
  }
}

bool can_hold_leases(const fs::path& root) {
  return is_allowed(nearest_existing(root / "users"), Use::write) &&
         is_allowed(nearest_existing(root / "holders"), Use::write);
}

/// For a folder that every user of the cache writes to, also if root comes first: it gets the owner
/// and the mode of the one above it.
void make_common_folder(const fs::path& folder) {
  if (is_folder(folder)) return;
  make_folders(folder);
  const struct stat above = File::open_read(folder.parent_path()).status();
  const File made = File::open_read(folder);
  made.set_owner(above.st_uid, above.st_gid);
  made.set_mode(above.st_mode & 07777U);
}

/// A cache on a full disk can still be read, and above all cleaned.
void unless_out_of_space(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (!error.is_disk_full()) throw;
  }
}

}  // namespace

fs::path Cache::default_root() {
  return xdg_folder("XDG_CACHE_HOME", ".cache") / "provision";
}

void Cache::use() {
  const std::lock_guard guard(mutex_);
  if (is_in_use_) return;
  make_folders(root_);
  // A cache that is read-only to this user has to be relied on as it is.
  if (is_on_local_disk(root_) && is_allowed(root_, Use::write))
    in_use_here_.emplace(root_ / "in-use", "the cache", reporter_, FileLock::Kind::shared);
  const auto try_to_enter = [this] {
    in_use_everywhere_.emplace(
        holder_.take(root_ / "users" / ("tmp-" + random_hex(8)), "the cache"));
    if (holder_.is_taken(root_ / "pruning.lease")) in_use_everywhere_.reset();
    return in_use_everywhere_.has_value();
  };
  if (can_hold_leases(root_)) {
    unless_out_of_space([&] {
      make_common_folder(holders());
      make_common_folder(root_ / "users");
      wait_for_other_process("the cache", reporter_, try_to_enter);
    });
  }
  is_in_use_ = true;
}

Lease Cache::lock(const std::string& id, std::string_view subject) {
  return lock(id, subject, holder_);
}

Lease Cache::lock(const std::string& id, std::string_view subject, LeaseHolder& holder) {
  use();
  Lease lease = holder.take(path("locks") / (id + ".lease"), subject);
  if (is_on_local_disk(root_)) return lease;
  // What the last holder may have made, and this process has looked for in vain.
  look_afresh(path(""), fs::path("wheels") / id);
  for (const char* name : {"table", "tree", "archive"}) look_afresh(entry(id), name);
  look_afresh(path(""), fs::path("bases") / id / "table");
  look_afresh(path(""), fs::path("facts/built") / id);
  return lease;
}

TempDir Cache::scratch() {
  use();
  return TempDir(path("tmp"));
}

bool Cache::mark_as_unflushed(const Strings& sha256s) {
  if (!UnflushedMark::is_possible_in(root_)) return false;
  use();
  make_common_folder(path("unflushed"));
  bool has_written = false;
  for (const std::string& sha256 : sha256s) {
    if (unflushed(sha256).written() == UnflushedMark::Written::in_this_boot) continue;
    unflushed(sha256).write();
    has_written = true;
  }
  if (has_written) File::open_read(path("unflushed")).flush();
  return true;
}

void Cache::flush() const {
  try {
    if (!is_allowed(path("unflushed"), Use::write)) return;
    std::map<std::string, std::string> published;
    for (const std::string& name : list_folder(path("unflushed"))) {
      if (unflushed(name).written() == UnflushedMark::Written::in_this_boot &&
          is_file(entry(name) / "table"))
        published[name] = change_mark(entry(name) / "table");
    }
    if (published.empty()) return;
    flush_volume(root_);
    for (const auto& [name, table] : published) {
      if (change_mark(entry(name) / "table") == table) unflushed(name).remove();
    }
  } catch (const Error& error) {
    reporter_.debug(error.what());
  }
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

void Cache::remember(std::string_view kind, const std::string& id, std::string_view value,
                     Durable durable) const {
  try {
    write_atomically(path("facts") / kind / id, value, durable);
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
    const Lease alone = lock(id, subject);
    if (is_whole()) return folder;
    remove_tree(folder);
    // In a place of its own, since a process that has lost the lease may wake and go on.
    const TempDir own = scratch();
    const fs::path draft = real_path(own.path()) / id;
    make_folders(draft);
    fill(draft);
    File::create(draft / "table").close();
    flush_volume(draft);
    make_folders(folder.parent_path());
    try {
      rename_path(draft, folder);
    } catch (const Error&) {
      if (!is_whole()) throw;
    }
  }
  utimensat(AT_FDCWD, folder.c_str(), nullptr, 0);
  return folder;
}

fs::path Cache::environment(const std::string& id) {
  use();
  make_folders(path(""));
  make_common_folder(path("environments"));
  fs::path folder = path("environments") / id;
  make_folders(folder);
  // Its manifest may hold a login.
  File::open_read(folder).set_mode(0700);
  utimensat(AT_FDCWD, folder.c_str(), nullptr, 0);
  return folder;
}

bool Cache::has_other_users() {
  // Each is asked every time, so that the silence of all is timed at once.
  return std::ranges::count_if(list_folder(root_ / "users"), [this](const std::string& name) {
           return holder_.is_taken(root_ / "users" / name);
         }) > 0;
}

std::optional<Lease> Cache::try_to_be_alone() {
  // Newcomers wait for the lease, so it is not held while others are waited for.
  if (has_other_users()) return std::nullopt;
  Lease lease = holder_.take(root_ / "pruning.lease", "the cache");
  if (has_other_users()) return std::nullopt;
  return lease;
}

uint64_t Cache::free_alone(const std::function<void()>& work) {
  require_writable(root_);
  make_folders(root_);
  std::optional<FileLock> here;
  std::optional<Lease> everywhere;
  if (is_on_local_disk(root_)) here.emplace(root_ / "in-use", "the cache", reporter_);
  unless_out_of_space([&] {
    make_common_folder(holders());
    wait_for_other_process("the cache", reporter_, [&] {
      if (auto lease = try_to_be_alone()) everywhere.emplace(std::move(*lease));
      return everywhere.has_value();
    });
    for (const std::string& name : list_folder(root_ / "users")) {
      if (!holder_.is_taken(root_ / "users" / name)) remove_debris(root_ / "users" / name);
    }
    holder_.forget_the_dead();
  });
  const uint64_t before = size();
  work();
  return before - std::min(before, size());
}

bool Cache::is_short_of_room_for(uint64_t bytes) const {
  // The archives, their files at up to three times that, and some left for the user's own work.
  constexpr uint64_t expansion = 4;
  constexpr uint64_t reserve = 5'000'000'000;
  return free_space(root_) < expansion * bytes + reserve;
}

bool Cache::drop_if_alone(const Strings& sha256s) {
  if (!can_hold_leases(root_)) return false;
  bool is_dropped = false;
  unless_out_of_space([&] {
    const std::optional<Lease> alone = try_to_be_alone();
    if (!alone) return;
    for (const std::string& sha256 : sha256s) {
      remove_tree(path("partial") / sha256);
      remove_entry(sha256);
    }
    is_dropped = true;
  });
  return is_dropped;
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
  return free_alone([&] { remove_unused(pruning); });
}

void Cache::remove_unused(const Pruning& pruning) const {
  for (const char* debris : {"partial", "locks", "tmp"}) remove_tree(path(debris));
  for (const char* kind : {"wheels", "git", "logs", "bases", "environments"}) {
    for (const std::string& name : list_folder(path(kind))) {
      const fs::path folder = path(kind) / name;
      if (fs::file_time_type::clock::now() - fs::last_write_time(folder) > pruning.unused) {
        remove_tree(folder / "table");
        remove_tree(folder);
      }
    }
  }
  for (const std::string& name : list_folder(path("unflushed"))) {
    if (!is_file(entry(name) / "table")) unflushed(name).remove();
  }
  if (pruning.archives) drop_archives();
}

void Cache::remove_entry(const std::string& sha256) const {
  remove_tree(entry(sha256) / "table");
  remove_tree(entry(sha256));
  unflushed(sha256).remove();
}

uint64_t Cache::clean(const Strings& sha256s) {
  return free_alone([&] {
    for (const std::string& sha256 : sha256s) remove_entry(sha256);
  });
}

uint64_t Cache::clean() {
  return free_alone([this] {
    // Only provision's own folder, in case --cache-dir names one that holds other things.
    // A process that has just started may add a fact meanwhile, so what stays gets a second go.
    if (!remove_debris(path(""))) remove_tree(path(""));
  });
}

}  // namespace provision
