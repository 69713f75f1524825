#pragma once

#include "binary/binaries.h"
#include "net/download.h"
#include "store/archives.h"
#include "store/cached_wheel.h"
#include "util/resources.h"

namespace provision {

/// A file that is wanted, and where it can be had.
struct FetchRequest {
  /// The package, for messages.
  std::string name;
  /// Empty if any bytes will do, as when a link is first added.
  std::string sha256;
  uint64_t size = 0;
  /// Tried in order.
  std::vector<Url> urls;
  /// Asked only when those fail, because it costs an index request.
  std::function<std::vector<Url>()> more_urls;
  /// It was built here, so its archive could not be had again.
  bool is_only_copy = false;
  /// It goes ahead of larger files, since other work waits for it.
  bool is_urgent = false;
  std::optional<Pass> pass;
};

/// Fills the cache. Bytes enter it only after their hash has been checked, and processes that
/// share it fetch each file once. Thread-safe.
class Store {
 public:
  Store(Cache& cache, Http& http, const Resources& resources, Archives archives);

  CachedWheel wheel(const FetchRequest& wanted, Comparison comparison = Comparison::stamps);
  /// Called as each wheel is ready, on any thread, and perhaps twice for one.
  using OnReady = std::function<void(const FetchRequest&, const CachedWheel&)>;
  /// In parallel, the urgent and the largest first. The results are in the order asked for.
  std::vector<CachedWheel> wheels(const std::vector<FetchRequest>& wanted,
                                  Comparison comparison = Comparison::stamps,
                                  const OnReady& on_ready = {});
  /// The wheel, if it is there and whole. Never uses the network.
  std::optional<CachedWheel> find(const std::string& sha256,
                                  Comparison comparison = Comparison::stamps);
  bool holds(const std::string& sha256) const;

  struct Archive {
    fs::path path;
    std::string sha256;
    uint64_t size = 0;
  };
  /// The file itself, verified, and not unpacked.
  Archive archive(const FetchRequest& wanted);

  Binaries binaries(const CachedWheel& wheel);
  /// What the binaries among any files hold, remembered under `id`, which must change when they do.
  Binaries binaries(const std::string& id, const fs::path& root, const FileEntries& files);
  std::optional<Binaries> known_binaries(const std::string& id) const;

  /// The archive, if the cache has it and its hash is right. Never uses the network.
  std::optional<fs::path> kept_archive(const std::string& sha256) const;

  /// Metadata that was read without keeping its wheel, or that took a build.
  std::optional<Metadata> known_metadata(const std::string& id) const;
  void remember_metadata(const std::string& id, const Metadata& metadata) const;

  /// Says that what is unpacked from now on will be flushed before the command ends.
  void expect_flush() { expects_flush_ = true; }
  ArchiveKeeper& archives() { return archives_; }
  uint64_t downloaded_bytes() const { return downloader_.received(); }

 private:
  enum class Form {
    archive,
    unpacked,
    /// With every file hashed, whatever its RECORD says.
    hashed
  };

  CachedWheel obtain(const FetchRequest& wanted, Comparison comparison);
  std::vector<CachedWheel> obtain_all(const std::vector<FetchRequest>& wanted,
                                      Comparison comparison, const OnReady& on_ready);
  bool keeps_archive(const FetchRequest& wanted, uint64_t size, Form form) const;
  /// Runs `work` under the lease on a download, and again if that is lost meanwhile.
  void with_lease(const FetchRequest& wanted, const std::function<void(const Lease&)>& work);
  fs::path work_folder(const std::string& id, const Lease& lease) const;
  /// Fetches, and perhaps unpacks, into the cache.
  std::string acquire(const FetchRequest& wanted, const Lease& lease, Form form);
  std::string acquire_from(const Url& url, const FetchRequest& wanted, const fs::path& work,
                           Form form, bool has_fallback);
  void publish(const fs::path& work, const FetchRequest& wanted, const std::string& sha256,
               Form form);

  Cache& cache_;
  Http& http_;
  unsigned cpus_;
  unsigned files_at_once_;
  std::atomic<bool> expects_flush_{false};
  ArchiveKeeper archives_;
  UnpackPool pool_;
  Downloader downloader_;
  /// Of the downloads' leases alone, since it gives them up when no bytes come.
  LeaseHolder holder_;
};

}  // namespace provision
