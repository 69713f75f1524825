#include "store/cached_wheel.h"

#include <unistd.h>

#include "util/replacement.h"

namespace provision {
namespace {

/// Replaces a tree file by file, since another process may be linking from it.
void move_over(const fs::path& from, const fs::path& to) {
  const bool folder = is_real_folder(from);
  if (folder && is_real_folder(to)) {
    for (const std::string& name : list_folder(from)) move_over(from / name, to / name);
    return;
  }
  if (folder || is_real_folder(to)) remove_tree(to);
  rename_path(from, to);
}

/// For a file whose mode or owner was changed through a hard link. The cache's owner gives it a
/// copy of its own, which later environments can share again; others copy from it as it is.
/// Nothing if it has been closed to this user.
std::optional<Stamp> with_rights_restored(const fs::path& path, const Rights& rights) {
  if (!is_allowed(path, Use::read)) return std::nullopt;
  if (rights.owner == geteuid() && is_allowed(path.parent_path(), Use::write)) {
    const TempDir staging(path.parent_path());
    const fs::path copy = staging.path() / "copy";
    copy_as_new(path, copy);
    const File file = File::open_read(copy);
    file.set_owner(rights.owner, rights.group);
    file.set_mode(rights.mode);
    file.flush();
    rename_path(copy, path);
  }
  return stamp_of(path);
}

std::optional<CachedWheel> read_entry(const fs::path& folder, const std::string& sha256) {
  const std::string text = read_if_present(folder / "table").value_or("");
  auto table = FileTable::parse(text);
  const Strings header = table ? words(table->header) : Strings{};
  if (!table || header.size() != 4 ||
      sha256_of(std::string_view(text).substr(table->header.size())) != header[3])
    return std::nullopt;
  return CachedWheel{sha256,
                     to_number(header[1]).value_or(0),
                     folder / "tree",
                     {header[0], std::move(table->files), to_number(header[2]).value_or(0)}};
}

/// False if a crash has damaged it.
bool has_survived(const CachedWheel& wheel, const Cache& cache, unsigned threads) {
  const UnflushedMark mark = cache.unflushed(wheel.sha256);
  if (!mark.awaits_proof()) return true;
  const FileEntries& files = wheel.contents.files;
  std::atomic<bool> whole{true};
  parallel_for(files.size(), threads, [&](size_t i) {
    if (whole && !has_bytes_as_written(files[i], wheel.tree / files[i].path)) whole = false;
  });
  if (!whole) return false;
  if (!is_allowed(mark.path(), Use::write)) return true;
  if (UnflushedMark::is_possible_in(cache.root())) {
    // A container gets a new boot on a machine that has not stopped, so it may still be unflushed.
    mark.write();
  } else {
    // The file server's own processes wrote it, and no client's boot says anything of that.
    mark.remove();
  }
  return true;
}

}  // namespace

std::string CachedWheel::info_file(std::string_view name) const {
  return read_if_present(tree / contents.dist_info / name).value_or("");
}

Members CachedWheel::members(const MemberTest& wanted) const {
  Members found;
  for (const FileEntry& file : contents.files) {
    if (wanted(file.path)) found[file.path] = read_file(tree / file.path);
  }
  return found;
}

std::string dist_info_in(const fs::path& entry) {
  return before(read_if_present(entry / "table").value_or(""), " ");
}

std::optional<CachedWheel> CachedWheel::find(Cache& cache, const std::string& sha256,
                                             Comparison comparison, unsigned threads) {
  if (sha256.empty() || !is_folder(cache.entry(sha256) / "tree")) return std::nullopt;
  cache.use();
  auto wheel = read_entry(cache.entry(sha256), sha256);
  if (!wheel) return std::nullopt;
  const File tree = File::open_read(wheel->tree);
  // The table is made as the files are, and is never linked, so it shows their first rights.
  const Rights rights = stamp_of(cache.entry(sha256) / "table").value_or(Stamp{}).rights;
  std::atomic<bool> whole{true};
  parallel_for_many(wheel->contents.files.size(), threads, [&](size_t i) {
    FileEntry& file = wheel->contents.files[i];
    auto stamp = stamp_of(file.path, tree);
    if (stamp && stamp->rights != rights.of_file(file.stamp.executable))
      stamp = with_rights_restored(wheel->tree / file.path, rights.of_file(file.stamp.executable));
    if (!stamp || stamp->size != file.stamp.size) {
      whole = false;
    } else if (whole) {
      stamp->executable = file.stamp.executable;
      const bool is_strict = comparison == Comparison::hashes;
      const Contents contents = is_strict || !stamp->matches(file.stamp)
                                    ? compare_contents(file, wheel->tree / file.path)
                                    : Contents::same;
      if (contents == Contents::different || (is_strict && contents == Contents::in_doubt))
        whole = false;
      file.stamp = *stamp;
    }
  });
  if (!whole || !has_survived(*wheel, cache, threads)) return std::nullopt;
  cache.mark_used(sha256);
  return wheel;
}

void write_wheel_table(const fs::path& work, const Unpacked& contents, uint64_t size) {
  const std::string header =
      fmt::format("{} {} {} {}", contents.dist_info, size, contents.wrong_record_hashes,
                  sha256_of(format_table("", contents.files)));
  write_atomically(work / "table", format_table(header, contents.files), Durable::no);
}

void publish_wheel(const fs::path& work, Cache& cache, const std::string& sha256) {
  const fs::path entry = cache.entry(sha256);
  // A table that a crash has left would otherwise vouch for its tree under the new mark.
  if (cache.unflushed(sha256).awaits_proof()) remove_tree(entry / "table");
  if (!cache.mark_as_unflushed({sha256})) flush_volume(work);
  move_over(work / "tree", entry / "tree");
  rename_path(work / "table", entry / "table");
}

}  // namespace provision
