#include "oci/unpacked_base.h"

#include <fmt/format.h>
#include <unistd.h>

#include <deque>
#include <set>

#include "oci/layer_reader.h"
#include "util/containers.h"
#include "util/parallel.h"
#include "util/replacement.h"
#include "util/volume.h"

namespace provision {
namespace {

/// Raise it whenever the same layers are unpacked differently.
constexpr int unpacking_version = 1;

template <class Value>
void erase_below(std::map<std::string, Value>& entries, const std::string& path) {
  entries.erase(path);
  // "0" is the character after "/".
  entries.erase(entries.lower_bound(path + "/"), entries.lower_bound(path + "0"));
}

/// Applies layers to a folder. Their links are only noted until the end, so nothing can be written
/// through one. Paths are as in the image, and the top is the empty one.
class RootBuilder {
 public:
  explicit RootBuilder(fs::path folder) : folder_(std::move(folder)) { make_folders(folder_); }

  void apply(const fs::path& layer, const std::string& diff_id) {
    LayerReader reader(layer);
    added_.clear();
    while (const auto member = reader.next()) add(*member, reader);
    if (const std::string actual = reader.finish(); actual != diff_id)
      throw wrong_sha256("a layer is not the one that its configuration names", diff_id, actual,
                         "take another base, or make this one again");
  }

  OddFolders finish() {
    for (const auto& [path, target] : links_) {
      if (const auto end = resolve(path))
        make_link(on_disk(*end).lexically_relative(on_disk(path).parent_path()), on_disk(path));
    }
    return odd_folders_;
  }

 private:
  fs::path on_disk(const std::string& path) const { return folder_.native() + path; }

  /// With every link followed, and `..` ending at the top. Nothing if links lead in a circle.
  std::optional<std::string> resolve(const std::string& path) const {
    const Strings parts = words(path, "/");
    std::deque<std::string> left(parts.begin(), parts.end());
    std::string done;
    constexpr int most_links = 40;
    for (int links = 0; !left.empty();) {
      const std::string part = std::move(left.front());
      left.pop_front();
      if (part == ".." && !done.empty()) done.resize(done.rfind('/'));
      if (part == "." || part == "..") continue;
      const auto link = links_.find(fmt::format("{}/{}", done, part));
      if (link == links_.end()) {
        done += "/" + part;
        continue;
      }
      if (++links > most_links) return std::nullopt;
      if (link->second.starts_with('/')) done.clear();
      const Strings more = words(link->second, "/");
      left.insert(left.begin(), more.begin(), more.end());
    }
    return done;
  }

  /// A member's path, with the links above it followed.
  std::string place_of(const std::string& name) const {
    Strings parts = words(name, "/");
    std::erase(parts, ".");
    if (parts.empty()) return "";
    const bool climbs = includes(parts, "..");
    const std::string last = parts.back();
    parts.pop_back();
    if (const auto parent = resolve(join(parts, "/")); parent && !climbs)
      return fmt::format("{}/{}", *parent, last);
    throw Error(
        Code::integrity,
        fmt::format("a layer names `{}`, which is no place in an image", name.substr(0, 300)),
        "do not use this base");
  }

  void erase(const std::string& path) {
    remove_tree(on_disk(path));
    erase_below(links_, path);
    erase_below(odd_folders_, path);
  }

  /// Removes what earlier layers have put at a path, or only what they have put below it.
  void hide(const std::string& path, bool only_below) {
    if (!only_below && !added_.contains(path)) return erase(path);
    Strings names = is_real_folder(on_disk(path)) ? list_folder(on_disk(path)) : Strings{};
    for (auto link = links_.lower_bound(path + "/"); link != links_.lower_bound(path + "0"); ++link)
      add_unique(names, before(link->first.substr(path.size() + 1), "/"));
    for (const std::string& name : names) hide(fmt::format("{}/{}", path, name), false);
  }

  void make_folder(const std::string& path) {
    if (path.empty() || (added_.contains(path) && is_real_folder(on_disk(path)))) return;
    make_folder(path.substr(0, path.rfind('/')));
    if (!is_real_folder(on_disk(path))) {
      erase(path);
      make_folders(on_disk(path));
    }
    added_.insert(path);
  }

  void add_hard_link(const std::string& path, const std::string& earlier) {
    if (const auto link = links_.find(earlier); link != links_.end()) {
      links_[path] = link->second;
    } else if (is_file(on_disk(earlier)) &&
               ::link(on_disk(earlier).c_str(), on_disk(path).c_str()) != 0) {
      copy_path(on_disk(earlier), on_disk(path));
    }
  }

  void add(const LayerReader::Member& member, LayerReader& reader) {
    const std::string path = place_of(member.path);
    if (path.empty()) return;
    const std::string parent = path.substr(0, path.rfind('/'));
    const std::string name = path.substr(parent.size() + 1);
    make_folder(parent);
    if (name == ".wh..wh..opq") return hide(parent, true);
    if (name.starts_with(".wh.")) {
      const std::string hidden = name.substr(4);
      if (!includes(Strings{"", ".", ".."}, hidden))
        hide(fmt::format("{}/{}", parent, hidden), false);
      return;
    }

    const TarEntry& entry = member.entry;
    if (entry.kind == TarEntry::Kind::folder) {
      make_folder(path);
      odd_folders_.erase(path);
      if (entry.mode != 0755 || entry.owner != 0 || entry.group != 0) odd_folders_[path] = entry;
      return;
    }
    erase(path);
    added_.insert(path);
    if (!member.same_as.empty()) {
      add_hard_link(path, place_of(member.same_as));
    } else if (entry.kind == TarEntry::Kind::link) {
      links_[path] = entry.target;
    } else if (!member.is_special) {
      File file = File::create(on_disk(path), (entry.mode & 0111U) != 0);
      reader.read([&](std::string_view chunk) { file.write(chunk); });
      file.close();
    }
  }

  fs::path folder_;
  std::map<std::string, std::string> links_;
  OddFolders odd_folders_;
  /// What the layer under way has put there, which its own whiteouts spare.
  std::set<std::string> added_;
};

void unpack_into(const fs::path& folder, Base& base, const std::vector<LayerName>& layers) {
  std::vector<fs::path> files(layers.size());
  constexpr unsigned at_once = 4;
  parallel_for(layers.size(), at_once, [&](size_t i) { files[i] = base.fetch(layers[i].blob); });
  RootBuilder builder(folder / "root");
  try {
    for (size_t i = 0; i < layers.size(); ++i) builder.apply(files[i], layers[i].diff_id);
  } catch (const Error& error) {
    throw error.within("the base " + base.name().str());
  }
  Json folders = Json::object();
  for (const auto& [path, entry] : builder.finish())
    folders[path] = {entry.mode, entry.owner, entry.group};
  write_atomically(folder / "folders.json", dump_json(folders), Durable::no);
}

}  // namespace

UnpackedBase UnpackedBase::of(Base& base, const BaseContents& contents, Cache& cache,
                              Reporter& reporter) {
  std::string id = std::to_string(unpacking_version);
  uint64_t size = 0;
  for (const LayerName& layer : contents.layers) {
    id += fmt::format("{} {} {}\n", layer.blob.digest, layer.blob.size, layer.diff_id);
    size += layer.blob.size;
  }
  const fs::path folder = cache.base(sha256_of(id), base.name().str(), [&](const fs::path& empty) {
    reporter.info(fmt::format("Fetching {} ({})", base.name().str(), human_bytes(size)));
    const Reporter::Activity activity(reporter, size);
    unpack_into(empty, base, contents.layers);
  });
  UnpackedBase unpacked{folder / "root"};
  const Json folders = parse_json(read_file(folder / "folders.json"));
  for (const auto& [path, rights] : folders.items())
    unpacked.odd_folders[path] = {TarEntry::Kind::folder, rights.at(0), rights.at(1), rights.at(2)};
  return unpacked;
}

}  // namespace provision
