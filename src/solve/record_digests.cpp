#include "solve/record_digests.h"

#include "util/parallel.h"

namespace provision {

void add_record_digests(LockedRow& row, const std::vector<const LockedRow*>& precedents,
                        IndexClient& index_client) {
  // A smaller wheel is fetched as quickly as its RECORD.
  constexpr uint64_t large = 1'000'000;
  std::map<std::string, std::string> earlier;
  for (const LockedRow* precedent : precedents) {
    for (const LockedPackage& package : precedent->packages) {
      if (earlier[package.sha256].empty()) earlier[package.sha256] = package.record;
    }
  }
  parallel_for(row.packages.size(), 16, [&](size_t i) {
    LockedPackage& package = row.packages[i];
    if (package.kind != LockedPackage::Kind::wheel || (!package.pinned() && package.size < large))
      return;
    const auto known = earlier.find(package.sha256);
    if (known != earlier.end()) package.record = known->second;
    if (!package.record.empty()) return;
    // The server's word counts only while its word on the hash does too, which is when the file is
    // first locked. It may have swapped the file since.
    const bool hash_is_older =
        known != earlier.end() || !package.origin.is_index() || package.pinned();
    auto record = index_client.verified_record(package);
    if (!record && !hash_is_older) record = index_client.served_record(package);
    if (record) package.record = digest_of_record(*record);
  });
}

}  // namespace provision
