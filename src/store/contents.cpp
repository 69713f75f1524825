#include "store/contents.h"

#include "store/cached_wheel.h"

namespace provision {
namespace {

/// Empty unless the entry holds a wheel.
std::string dist_info_of(const fs::path& entry) {
  std::string name = dist_info_in(entry);
  if (!name.empty() || !is_file(entry / "archive")) return name;
  try {
    return find_dist_info(Zip(File::open_read(entry / "archive")));
  } catch (const Error& error) {
    if (error.code() != Code::integrity) throw;
    return "";
  }
}

CachedPackage describe_entry(const fs::path& entry) {
  const std::string stem = before(dist_info_of(entry), ".dist-info");
  const size_t dash = std::min(stem.rfind('-'), stem.size());
  const auto status = status_of(entry, Links::follow);
  return {.name = normalize_name(stem.substr(0, dash)),
          .version = after(stem.substr(dash), "-"),
          .sha256 = entry.filename(),
          .bytes = tree_size(entry),
          .last_used = status ? status->st_mtime : 0};
}

}  // namespace

std::vector<CachedPackage> cached_packages(Cache& cache, unsigned threads) {
  const Strings entries = list_folder(cache.path("wheels"));
  std::vector<CachedPackage> packages(entries.size());
  parallel_for(entries.size(), threads,
               [&](size_t i) { packages[i] = describe_entry(cache.entry(entries[i])); });
  std::ranges::stable_sort(packages, std::greater(), [](const CachedPackage& package) {
    return lenient_version(package.version);
  });
  std::ranges::stable_sort(packages, {}, &CachedPackage::name);
  return packages;
}

}  // namespace provision
