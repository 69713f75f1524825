#include "install/edits.h"

#include <set>

#include "install/damage.h"
#include "install/layout.h"
#include "util/hash.h"
#include "util/parallel.h"
#include "util/volume.h"

namespace provision {
namespace {

/// The files of a package, by their paths in RECORD, whose contents may be somebody's own work.
Strings suspects_in(const Distribution& distribution, Comparison comparison, unsigned threads) {
  Strings paths;
  if (distribution.receipt) {
    for (const Damage& damage :
         inspect_files(distribution, *distribution.receipt, comparison, threads).damage) {
      const fs::path path = distribution.locate(damage.path);
      if (is_real_folder(path)) {
        for (const std::string& inside : list_files(path))
          paths.push_back(damage.path + "/" + inside);
      } else if (damage.kind == Damage::Kind::changed) {
        paths.push_back(damage.path);
      }
    }
    return paths;
  }
  const auto record = stamp_of(distribution.site / distribution.info / "RECORD");
  if (!record) return paths;
  const FileEntries files = distribution.recorded_files();
  paths.resize(files.size());
  parallel_for_many(files.size(), threads, [&](size_t i) {
    const FileEntry& file = files[i];
    const fs::path path = distribution.locate(file.path);
    if (file.sha256.empty() || is_bytecode(file.path) || !is_file(path)) return;
    // An installer writes RECORD last, but a copy of the environment has other times.
    const Stamp stamp = stamp_of(path).value_or(Stamp{});
    const bool is_untouched_binary = stamp.size >= smallest_shared_file &&
                                     stamp.size == file.stamp.size &&
                                     stamp.mtime_ns <= record->mtime_ns;
    if (!is_untouched_binary && sha256_of_file(path) != file.sha256) paths[i] = file.path;
  });
  std::erase(paths, "");
  return paths;
}

using PathAndHash = std::pair<std::string, std::string>;

/// What some package has put at these paths, as when one was installed over another.
std::set<PathAndHash> installed_at(const std::set<std::string>& paths, const Inventory& inventory) {
  std::set<PathAndHash> installed;
  for (const Distribution& distribution : inventory.distributions) {
    for (const FileEntry& file : distribution.recorded_files()) {
      if (const std::string path = distribution.locate(file.path); paths.contains(path))
        installed.emplace(path, file.sha256);
    }
  }
  return installed;
}

}  // namespace

Strings keep_edits(const Environment& environment, const Inventory& inventory,
                   const std::vector<const Distribution*>& leaving, Comparison comparison,
                   unsigned threads, Changes& changes) {
  std::set<std::string> suspects;
  for (const Distribution* distribution : leaving) {
    for (const std::string& path : suspects_in(*distribution, comparison, threads)) {
      if (!path.starts_with(distribution->info + "/") || !is_installers_file(after(path, "/")))
        suspects.insert(distribution->locate(path));
    }
  }
  if (suspects.empty()) return {};

  const std::set<PathAndHash> installed = installed_at(suspects, inventory);
  Strings warnings;
  for (const std::string& path : suspects) {
    const NewFile copy = displaced_copy(environment, path);
    const std::string sha256 = fs::path(copy.target).filename();
    if (copy.stamp.size == 0 || installed.contains({path, sha256})) continue;
    changes.additions.push_back(copy);
    warnings.push_back(
        fmt::format("{} had been edited; that version is kept as {}", path, copy.target));
  }
  return warnings;
}

}  // namespace provision
