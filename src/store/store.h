#pragma once

#include "binary/findings.h"
#include "net/download.h"
#include "store/cache.h"
#include "store/unpack.h"
#include "util/resources.h"
#include "wheel/metadata.h"

namespace provision {

/// A file that is wanted, and where it can be had.
struct Wanted {
  /// The package, for messages.
  std::string name;
  /// Empty if any bytes will do, as when a link is first added.
  std::string sha256;
  uint64_t size = 0;
  /// Tried in order.
  std::vector<Url> urls;
  /// Asked only when those fail, because it costs an index request.
  std::function<std::vector<Url>()> more_urls;
};

/// A wheel in the cache whose tree has just been compared with its table.
struct CachedWheel {
  std::string sha256;
  uint64_t size = 0;
  fs::path tree;
  Unpacked contents;

  /// A file of the dist-info folder; empty if absent.
  std::string info_file(std::string_view name) const;
  Metadata metadata() const { return Metadata::parse(info_file("METADATA")); }
};

/// Fills the cache. Bytes enter it only after their hash has been checked, and processes that
/// share it fetch each file once. Thread-safe.
class Store {
 public:
  enum class Trust {
    /// Size and time, with a hash where they differ.
    stamps,
    /// Hash every file.
    nothing
  };

  Store(Cache& cache, Http& http, const Resources& resources);

  CachedWheel wheel(const Wanted& wanted, Trust trust = Trust::stamps);
  /// In parallel, largest first. The results are in the order asked for.
  std::vector<CachedWheel> wheels(const std::vector<Wanted>& wanted, Trust trust = Trust::stamps);
  /// The wheel, if it is there and whole. Never uses the network.
  std::optional<CachedWheel> find(const std::string& sha256, Trust trust = Trust::stamps);
  bool holds(const std::string& sha256) const;

  struct Archive {
    fs::path path;
    std::string sha256;
    uint64_t size = 0;
  };
  /// The file itself, verified, and not unpacked.
  Archive archive(const Wanted& wanted);

  Findings findings(const CachedWheel& wheel);
  /// The findings of any files, remembered under `id`, which must change when they do.
  Findings findings(const std::string& id, const fs::path& root, const FileEntries& files);
  std::optional<Findings> known_findings(const std::string& id) const;

  uint64_t downloaded_bytes() const { return downloader_.received(); }

 private:
  /// Fetches, and perhaps unpacks, into the cache. The caller holds the lock on `id`.
  std::string acquire(const Wanted& wanted, const std::string& id, bool unpack);
  std::string acquire_from(const Url& url, const Wanted& wanted, const fs::path& work, bool unpack,
                           bool has_fallback);
  void publish(const fs::path& work, const std::string& sha256, bool unpack, bool locked);

  Cache& cache_;
  Http& http_;
  unsigned cpus_;
  unsigned files_at_once_;
  UnpackCrew crew_;
  Downloader downloader_;
};

}  // namespace provision
