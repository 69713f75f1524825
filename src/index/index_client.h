#pragma once

#include "hosting/simple_index.h"
#include "index/file_choice.h"
#include "project/project.h"
#include "store/store.h"

namespace provision {

/// Finds packages on indexes, and says where the bytes of a locked one are. Thread-safe.
class IndexClient {
 public:
  /// `mirrors` are bundles, which are tried before any other source.
  IndexClient(const Project& project, Indexes& indexes, Http& http, Store& store,
              std::vector<Url> mirrors);

  /// Newest first. Adds to `passed_over`, if there is one, the files that are of no use.
  std::vector<Release> releases(const IndexRef& index, const std::string& name,
                                const ReleaseFilter& filter, Mismatches* passed_over = nullptr);
  bool has_package(const IndexRef& index, const std::string& name) {
    return !indexes_.files(index, name).empty();
  }
  bool is_quarantined(const IndexRef& index, const std::string& name) {
    return indexes_.is_quarantined(index, name);
  }
  /// A wheel's metadata, without its body where the server allows.
  Metadata metadata(const Release& release);
  /// The same if it is known, or is served beside the wheel. The wheel is never asked for.
  std::optional<Metadata> served_metadata(const IndexFile& file);
  /// The lock's entry. Fetches the file only if the index states no hash.
  LockedPackage lock_entry(const Release& release);

  /// The index file with this hash. Throws if there is none.
  Release find_pinned(const Pin& pin);
  /// The parts of the toolkit of a release such as "12.8.1", as NVIDIA lists its archives.
  std::vector<LockedPackage> toolkit_archives(const std::string& release,
                                              const std::string& platform);
  Url url_of(const IndexRef& index) const { return indexes_.url_of(index); }

  /// The page's entry for a locked index package. Throws if it is gone.
  IndexFile locate(const LockedPackage& package);
  FetchRequest request_for(const LockedPackage& package);
  /// Fills in `record` for the row's pins and large wheels. One that cannot be read by Range, and
  /// is not in the cache, goes without.
  void add_record_digests(LockedRow& row, const std::vector<const LockedRow*>& precedents);
  /// The locked wheel's RECORD by Range, where no hash covers it. Nothing if that cannot be had.
  std::optional<FileEntries> served_record(const LockedPackage& package);
  /// The small members of a locked wheel that `wanted` picks, by their paths. They come from the
  /// cache, or by Range, and only otherwise from a download of the whole.
  Members members_of(const LockedPackage& package, const MemberTest& wanted);

  const std::vector<Url>& mirrors() const { return mirrors_; }
  /// The index that the manifest gives a name to; empty if there is none.
  IndexRef claim_on(const std::string& name) const { return {project_.manifest.index_of(name)}; }

  /// Why PyTorch's index could not be read, if that has happened.
  std::optional<Error> pytorch_failure() const;
  /// Runs `work`, and returns false if that index is what made it fail.
  bool survives_pytorch_index(const std::function<void()>& work);

 private:
  std::optional<FileEntries> verified_record(const LockedPackage& package);
  [[noreturn]] void fail_on(const IndexRef& index, const Error& error);
  std::optional<Members> members_by_range(const Url& url, uint64_t size, const MemberTest& wanted);
  std::optional<Members> served_members(const LockedPackage& package, const MemberTest& wanted);
  std::optional<std::string> info_file_by_range(const Url& url, uint64_t size,
                                                std::string_view name);
  std::optional<std::string> metadata_file(const IndexFile& file);
  IndexRef index_of(const Pin& pin) const;
  Url with_credentials(const std::string& stored) const;

  const Project& project_;
  Indexes& indexes_;
  Http& http_;
  Store& store_;

  std::vector<Url> mirrors_;
  /// The pins' addresses that hold credentials, by the form that a lock has.
  std::map<std::string, Url> secret_addresses_;
  mutable std::mutex mutex_;
  std::optional<Error> pytorch_failure_;
  std::atomic<int> pytorch_failures_{0};
};

}  // namespace provision
