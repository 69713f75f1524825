#include "install/adoption.h"

#include <unordered_map>

#include "util/hash.h"
#include "util/json.h"
#include "util/parallel.h"

namespace provision {
namespace {

/// The recorded files as they are on disk; nothing if one is missing.
std::optional<Receipt> measure(const Distribution& distribution, FileEntries files,
                               unsigned threads) {
  std::erase_if(files, [](const FileEntry& file) { return is_bytecode(file.path); });
  for (FileEntry& file : files) {
    const auto stamp = stamp_of(distribution.locate(file.path));
    if (!stamp) return std::nullopt;
    file.stamp = *stamp;
  }
  if (files.empty()) return std::nullopt;
  parallel_for(files.size(), threads, [&](size_t i) {
    files[i].sha256 = sha256_of_file(distribution.locate(files[i].path));
  });
  return Receipt{distribution.name, distribution.info, "", true, std::move(files)};
}

/// Installers rewrite the first lines of such a script.
bool names_a_python(const fs::path& script) {
  const File file = File::open_read(script);
  const std::string head = file.read(0, std::min<uint64_t>(file.size(), 512));
  return head.starts_with("#!") &&
         (has(before(head, "\n"), "python") || after(head, "\n").starts_with("'''exec'") ||
          after(head, "\n").starts_with("\f#"));
}

}  // namespace

std::string direct_url_hash(const Distribution& distribution) {
  const Json origin = parse_json(distribution.info_file("direct_url.json"));
  const Json& archive = member(origin, "archive_info");
  const std::string hash = text_of(member(archive, "hashes"), "sha256");
  return normalize_sha256(hash.empty() ? text_of(archive, "hash") : hash);
}

std::optional<Receipt> adopt(const Distribution& distribution, const FileEntries& wheel_files,
                             const Environment& environment, unsigned threads) {
  using Scheme = Placement::Scheme;
  // Installers differ in where headers go, and rewrite scripts and these files.
  const auto is_installers = [&](const std::string& path) {
    return path.starts_with(distribution.info + "/") && is_installers_file(after(path, "/"));
  };
  std::unordered_map<std::string, std::string> expected;
  for (const FileEntry& file : wheel_files) {
    const Placement place = Placement::of(file.path);
    if (is_bytecode(file.path) || is_installers(file.path) || file.path.ends_with('/') ||
        place.scheme == Scheme::headers)
      continue;
    if (place.scheme == Scheme::scripts) {
      const fs::path script = environment.scripts / place.path;
      if (!is_file(script)) return std::nullopt;
      if (!names_a_python(script)) expected[script] = file.sha256;
    } else {
      expected[place.in_site_packages() ? distribution.locate(std::string(place.path))
                                        : (environment.data / place.path).string()] = file.sha256;
    }
  }
  const FileEntries recorded = distribution.recorded_files();
  auto receipt = expected.empty() ? std::nullopt : measure(distribution, recorded, threads);
  if (!receipt) return std::nullopt;
  // What the installer wrote itself can only be compared with its own RECORD.
  for (const FileEntry& file : recorded) {
    if (file.path.starts_with("../") && !file.sha256.empty() && !is_bytecode(file.path))
      expected.emplace(distribution.locate(file.path), file.sha256);
  }
  for (const FileEntry& file : receipt->files) {
    const auto found = expected.find(distribution.locate(file.path));
    if (found == expected.end()) {
      if (!file.path.starts_with("../") && !file.path.starts_with(distribution.info + "/"))
        return std::nullopt;
    } else if (found->second == file.sha256) {
      expected.erase(found);
    }
  }
  return expected.empty() ? receipt : std::nullopt;
}

}  // namespace provision
