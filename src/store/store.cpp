#include "store/store.h"

#include <numeric>

#include "hosting/links.h"
#include "net/wrong_content.h"
#include "store/failures.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/random.h"

namespace provision {
namespace {

constexpr unsigned most_cpus = 32;

Error wrong_hash(const Url& url, const FetchRequest& wanted, const std::string& actual,
                 uint64_t size, bool changed) {
  std::string cause = "has the wrong SHA256";
  if (changed) cause = "changed on the server during the download";
  if (size < wanted.size)
    cause += fmt::format(", and is shorter than expected ({} of {} bytes), so it may be truncated",
                         size, wanted.size);
  return wrong_sha256(fmt::format("{} {}", url.shown(), cause), wanted.sha256, actual,
                      fmt::format("if you trust the new file, pin it again with `provision add "
                                  "URL`, or for an index package run `provision lock --upgrade {}`",
                                  wanted.name));
}

/// What a download is locked and resumed by, also before its hash is known.
std::string id_of(const FetchRequest& wanted) {
  return wanted.sha256.empty() ? sha256_of(wanted.urls.at(0).shown()) : wanted.sha256;
}

struct Digested {
  std::string sha256;
  /// Held back, because a wrong hash is the better explanation of a damaged archive.
  std::exception_ptr unpack_failure;
};

/// Hashes `source` from start to end, and unpacks it into `work` on the way.
Digested digest(const ByteReader& source, const fs::path& work, UnpackPool* pool,
                UnpackOptions options) {
  Digested result;
  const auto unless_damaged = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.code() != Code::integrity) throw;
      result.unpack_failure = std::current_exception();
    }
  };
  std::optional<Unpacker> unpacker;
  remove_tree(work / "tree");
  if (pool != nullptr)
    unless_damaged([&] { unpacker.emplace(source, work / "tree", *pool, options); });
  Sha256 hash;
  uint64_t done = 0;
  source.stream([&](std::string_view chunk) {
    hash.update(chunk);
    done += chunk.size();
    if (unpacker) unpacker->advance(done);
  });
  result.sha256 = hash.finish();
  if (!unpacker) return result;
  unless_damaged([&] { write_wheel_table(work, unpacker->finish(), source.size()); });
  return result;
}

/// The urgent ones go first, and of each kind the largest.
std::vector<size_t> starting_order(const std::vector<FetchRequest>& wanted) {
  constexpr uint64_t small = 16 << 20;
  // A size that is not known may be the largest.
  const auto size_of = [&](size_t i) { return wanted[i].size == 0 ? UINT64_MAX : wanted[i].size; };
  std::vector<size_t> order(wanted.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return std::pair(wanted[i].is_urgent, size_of(i)); });
  // Small wheels wait for round trips and the processor, so two others keep the link busy
  // meanwhile.
  const auto others = std::ranges::find_if(order, [&](size_t i) { return !wanted[i].is_urgent; });
  const auto first_small =
      std::find_if(order.begin(), others, [&](size_t i) { return size_of(i) < small; });
  std::rotate(first_small, others, std::ranges::next(others, 2, order.end()));
  return order;
}

}  // namespace

Store::Store(Cache& cache, Http& http, const Resources& resources, Archives archives)
    : cache_(cache),
      http_(http),
      cpus_(resources.threads(std::min(resources.cpus, most_cpus))),
      files_at_once_(resources.threads(16)),
      archives_(cache, archives, http.reporter()),
      pool_(resources),
      downloader_(http),
      // This machine may have lost the network, and still reach a cache that it shares.
      holder_(cache.holders(), http.reporter(), [this] { return downloader_.is_stuck(); }) {}

std::optional<fs::path> Store::kept_archive(const std::string& sha256) const {
  fs::path path = cache_.entry(sha256) / "archive";
  if (sha256.empty() || !is_file(path)) return std::nullopt;
  cache_.use();
  cache_.mark_used(sha256);
  // A prune may have come first.
  if (!is_file(path) || sha256_of_file(path) != sha256) return std::nullopt;
  return path;
}

std::optional<Metadata> Store::known_metadata(const std::string& id) const {
  const auto text = cache_.recall("metadata", id);
  // The blank line at the end shows that a crash has not cut the file short.
  if (!text || !text->ends_with("\n\n")) return std::nullopt;
  return Metadata::parse(*text);
}

void Store::remember_metadata(const std::string& id, const Metadata& metadata) const {
  cache_.remember("metadata", id, metadata.str() + "\n");
}

bool Store::holds(const std::string& sha256) const {
  return is_file(cache_.entry(sha256) / "table") || is_file(cache_.entry(sha256) / "archive");
}

std::optional<CachedWheel> Store::find(const std::string& sha256, Comparison comparison) {
  return CachedWheel::find(cache_, sha256, comparison, cpus_);
}

CachedWheel Store::wheel(const FetchRequest& wanted, Comparison comparison) {
  CachedWheel result;
  archives_.prepare_for(wanted.size);
  archives_.with_room([&] { result = obtain(wanted, comparison); });
  return result;
}

CachedWheel Store::obtain(const FetchRequest& wanted, Comparison comparison) {
  if (auto found = find(wanted.sha256, comparison)) return std::move(*found);
  std::optional<CachedWheel> found;
  with_lease(wanted, [&](const Lease& lease) {
    found = find(wanted.sha256, comparison);
    if (found) return;
    const bool is_suspect =
        !wanted.sha256.empty() && is_file(cache_.entry(wanted.sha256) / "table");
    if (is_suspect) {
      http_.reporter().warn(
          fmt::format("the cached copy of {} was changed or damaged; restoring it", wanted.name));
    }
    const bool is_strict = is_suspect || comparison == Comparison::hashes;
    found = find(acquire(wanted, lease, is_strict ? Form::hashed : Form::unpacked));
    if (!found)
      throw Error(
          Code::failure,
          fmt::format("the cached copy of {} changed while it was being written", wanted.name),
          "check the cache's disk, or use another --cache-dir");
    // Reading them now overlaps with other downloads, and the binary check will not have to wait.
    binaries(*found);
  });
  return std::move(found.value());
}

void Store::with_lease(const FetchRequest& wanted, const std::function<void(const Lease&)>& work) {
  while (true) {
    const Lease lease = cache_.lock(id_of(wanted), wanted.name, holder_);
    try {
      work(lease);
      return;
    } catch (const Error& error) {
      throw_if_interrupted();
      if (!lease.is_lost()) throw;
      http_.reporter().debug(error.what());
    }
  }
}

/// A process that has fallen silent may wake and go on in its folder. So whoever seizes its lease
/// works in another, from a copy of what has been downloaded. Either may finish first.
fs::path Store::work_folder(const std::string& id, const Lease& lease) const {
  fs::path usual = cache_.path("partial") / id;
  if (!lease.was_seized()) return usual;
  fs::path own = cache_.path("partial") / fmt::format("{}.tmp-{}", id, random_hex(8));
  make_folders(own);
  try {
    // The list of pieces first, so that it claims no byte that the copy lacks.
    for (const char* name : {"archive.pieces", "archive"}) copy_as_new(usual / name, own / name);
  } catch (const Error& error) {
    http_.reporter().debug(error.what());
    remove_tree(own / "archive.pieces");
  }
  return own;
}

std::vector<CachedWheel> Store::wheels(const std::vector<FetchRequest>& wanted,
                                       Comparison comparison, const OnReady& on_ready) {
  std::vector<CachedWheel> results;
  archives_.with_room([&] { results = obtain_all(wanted, comparison, on_ready); });
  return results;
}

std::vector<CachedWheel> Store::obtain_all(const std::vector<FetchRequest>& wanted,
                                           Comparison comparison, const OnReady& on_ready) {
  const std::vector<size_t> order = starting_order(wanted);
  std::vector<uint64_t> sizes;
  uint64_t total = 0;
  uint64_t to_store = 0;
  size_t missing = 0;
  Strings to_mark;
  for (const size_t i : order) {
    const FetchRequest& item = wanted[i];
    const bool is_held = !item.sha256.empty() && holds(item.sha256);
    sizes.push_back(is_held ? 0 : item.size);
    if (is_held) continue;
    ++missing;
    if (!item.sha256.empty()) to_mark.push_back(item.sha256);
    total += item.size;
    // A download under way has already taken some of its space.
    if (item.sha256.empty() || !is_folder(cache_.path("partial") / item.sha256))
      to_store += item.size;
  }
  if (missing > 0) {
    require_space(cache_.root(), to_store, "the download");
    http_.reporter().info(
        fmt::format("Fetching {}{}", counted(missing, "wheel"),
                    to_store > 0 ? fmt::format(" ({})", human_bytes(to_store)) : ""));
    // All at once, and while the disk is still idle.
    cache_.mark_as_unflushed(to_mark);
  }

  const Reporter::Activity activity(http_.reporter(), total);
  ArchiveQueue queue(std::move(sizes), missing > 0 ? archives_.prepare_for(total) : 0);
  std::vector<CachedWheel> results(wanted.size());
  parallel_for(order.size(), missing > 0 ? files_at_once_ : cpus_, [&](size_t position) {
    const size_t i = order[position];
    queue.run(position, [&] { results[i] = obtain(wanted[i], comparison); });
    if (on_ready && !results[i].sha256.empty()) on_ready(wanted[i], results[i]);
  });
  return results;
}

bool Store::keeps_archive(const FetchRequest& wanted, uint64_t size, Form form) const {
  return form == Form::archive || wanted.is_only_copy || archives_.keeps(size);
}

Store::Archive Store::archive(const FetchRequest& wanted) {
  // With no lock, so that a read-only cache serves.
  if (const auto kept = kept_archive(wanted.sha256))
    return {*kept, wanted.sha256, File::open_read(*kept).size()};
  std::string sha256;
  with_lease(wanted, [&](const Lease& lease) { sha256 = acquire(wanted, lease, Form::archive); });
  const fs::path path = cache_.entry(sha256) / "archive";
  return {path, sha256, File::open_read(path).size()};
}

std::string Store::acquire(const FetchRequest& wanted, const Lease& lease, Form form) {
  std::string id = id_of(wanted);
  const fs::path work = work_folder(id, lease);
  // With no hash to check them, bytes from an earlier run cannot be trusted.
  if (wanted.sha256.empty()) remove_tree(work);
  std::vector<Url> urls = wanted.urls;
  if (const auto kept = kept_archive(wanted.sha256)) {
    if (form == Form::archive) return id;
    urls = {Url::of_path(kept->string())};
  } else if (!wanted.sha256.empty()) {
    remove_tree(cache_.entry(id) / "archive");
  }
  Failures failures;
  bool asked_for_more = !wanted.more_urls;
  for (size_t i = 0; i < urls.size() || !asked_for_more; ++i) {
    try {
      if (i == urls.size()) {
        asked_for_more = true;
        append(urls, wanted.more_urls());
        if (i == urls.size()) break;
      }
      make_folders(work);
      const bool has_fallback = i + 1 < urls.size() || !asked_for_more;
      std::string sha256 = acquire_from(urls[i], wanted, work, form, has_fallback);
      warn_of(failures, http_.reporter());
      publish(work, wanted, sha256, form);
      if (lease.was_seized()) remove_debris(cache_.path("partial") / id);
      return sha256;
    } catch (const Error& error) {
      const bool bytes_are_wrong =
          error.code() == Code::integrity && dynamic_cast<const WrongContent*>(&error) == nullptr;
      remove_debris(bytes_are_wrong || archives_.would_make_room(error) ? work : work / "tree");
      // What was read from that source by Range cannot be trusted either.
      if (bytes_are_wrong) cache_.forget("metadata", id);
      throw_if_interrupted();
      if (error.code() != Code::network && error.code() != Code::integrity) throw;
      http_.reporter().debug(error.what());
      failures.push_back({i < urls.size() ? urls[i] : Url{}, error});
    }
  }
  throw summary_of(failures, wanted.name);
}

std::string Store::acquire_from(const Url& url, const FetchRequest& wanted, const fs::path& work,
                                Form form, bool has_fallback) {
  UnpackPool* const pool = form == Form::archive ? nullptr : &pool_;
  const UnpackOptions options{form == Form::hashed ? Hashing::every_file : Hashing::small_files,
                              wanted.is_urgent, expects_flush_};
  const fs::path archive = work / "archive";
  const auto judge = [&](const ByteReader& source, const Digested& result, bool changed) {
    if (!wanted.sha256.empty() && result.sha256 != wanted.sha256)
      throw wrong_hash(url, wanted, result.sha256, source.size(), changed);
    if (wanted.sha256.empty() && changed)
      throw Error(Code::integrity,
                  fmt::format("{} changed on the server during the download", url.shown()),
                  "run the command again");
    if (result.unpack_failure) std::rethrow_exception(result.unpack_failure);
    return result.sha256;
  };
  if (url.is_file()) {
    const fs::path path = url.local_path();
    if (!is_file(path))
      throw Error(Code::network, fmt::format("{} does not exist", path.string()),
                  "restore the file, or correct the pin's path");
    reject_wrong_content(File::open_read(path), url);
    remove_tree(archive);
    remove_tree(work / "archive.pieces");
    Reporter::Progress progress(http_.reporter());
    copy_as_new(path, archive);
    const File copy = File::open_read(archive);
    progress.reset(0, copy.size());
    progress.advance(copy.size());
    return judge(copy, digest(copy, work, pool, options), false);
  }
  Download::Job job{download_request(http_, url), archive, wanted.name, wanted.size, has_fallback};
  job.request.pass = wanted.pass;
  job.is_urgent = wanted.is_urgent;
  job.is_kept = keeps_archive(wanted, wanted.size, form);
  if (has_fallback && http_.servers().is_silent(job.request.url))
    throw Error(Code::network, fmt::format("{} does not answer", url.origin()),
                "check the address");
  while (true) {
    const Download download(downloader_, job);
    reject_wrong_content(download, url);
    const Digested result = digest(download, work, pool, options);
    // Start from nothing if what an earlier run left was wrong, or if there is no hash to show
    // that the ranges were all of one file.
    const bool mixed = wanted.sha256.empty() && download.version_changed() &&
                       !std::exchange(job.in_one_piece, true);
    if (!mixed && (result.sha256 == wanted.sha256 || !download.resumed()))
      return judge(download, result, download.version_changed());
    remove_tree(archive);
    remove_tree(work / "archive.pieces");
  }
}

void Store::publish(const fs::path& work, const FetchRequest& wanted, const std::string& sha256,
                    Form form) {
  // The caller's lease is on another name if the hash was not known.
  const bool locked = id_of(wanted) == sha256;
  std::optional<Lease> lease;
  if (!locked) lease.emplace(cache_.lock(sha256, "the cache"));
  const fs::path entry = cache_.entry(sha256);
  make_folders(entry);
  if (const File archive = File::open_read(work / "archive");
      keeps_archive(wanted, archive.size(), form)) {
    // Any other is hashed before it is used, and fetched again if a crash has damaged it.
    if (wanted.is_only_copy) archive.flush();
    rename_path(work / "archive", entry / "archive");
  }
  // A tree that is whole stays, so that environments go on sharing its files.
  if (form != Form::archive && (locked || !find(sha256))) publish_wheel(work, cache_, sha256);
  remove_debris(work);
}

std::optional<Binaries> Store::known_binaries(const std::string& id) const {
  return Binaries::deserialize(cache_.recall("findings", id).value_or(""));
}

Binaries Store::binaries(const CachedWheel& wheel) {
  return binaries(wheel.sha256, wheel.tree, wheel.contents.files);
}

Binaries Store::binaries(const std::string& id, const fs::path& root, const FileEntries& files) {
  if (auto known = known_binaries(id)) return std::move(*known);
  Binaries found = Binaries::read(root, files);
  if (!found.libraries.empty()) cache_.remember("findings", id, found.serialize());
  return found;
}

}  // namespace provision
