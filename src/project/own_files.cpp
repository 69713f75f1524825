#include "project/own_files.h"

#include "util/containers.h"
#include "util/files.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/text.h"

namespace provision {
namespace {

/// A larger file is likely to be data, and goes by its size and time.
constexpr off_t largest_source = 1 << 20;

void add_own_files(const fs::path& folder, const std::vector<fs::path>& others,
                   std::vector<fs::path>& seen, Sha256& hash) {
  // A build follows links, which may lead in a circle.
  if (includes(seen, real_path(folder))) return;
  seen.push_back(real_path(folder));
  for (const std::string& name : list_folder(folder)) {
    throw_if_interrupted();
    const fs::path path = folder / name;
    if (includes(others, path) || !is_allowed(path, Use::read) || is_left_by_tool(path)) continue;
    const struct stat status = status_of(path, Links::follow).value();
    hash.update(path.native() + '\0');
    if (S_ISDIR(status.st_mode)) add_own_files(path, others, seen, hash);
    if (S_ISREG(status.st_mode))
      hash.update(status.st_size <= largest_source ? sha256_of_file(path) : change_mark(path));
  }
  seen.pop_back();
}

}  // namespace

bool is_left_by_tool(const fs::path& path) {
  const std::string name = path.filename();
  if (includes(words(".git .hg .svn __pycache__ .DS_Store"), name) || name.ends_with(".egg-info"))
    return true;
  constexpr std::string_view start_of_image = "blobs/sha256/";
  if (const auto tar = name.ends_with(".tar") ? stamp_of(path) : std::nullopt)
    return tar->size > start_of_image.size() &&
           File::open_read(path).read(0, start_of_image.size()) == start_of_image;
  return std::ranges::any_of(
      words("pyvenv.cfg conda-meta CACHEDIR.TAG oci-layout"),
      [&](const std::string& mark) { return is_allowed(path / mark, Use::see); });
}

std::string digest_of_own_files(const fs::path& folder, const std::vector<fs::path>& others) {
  Sha256 hash;
  std::vector<fs::path> seen;
  add_own_files(folder, others, seen, hash);
  // A version may come from the commit, or from its tags.
  for (const char* name : {"logs/HEAD", "refs/tags", "packed-refs"})
    hash.update(change_mark(folder / ".git" / name));
  return hash.finish();
}

}  // namespace provision
