#include "workflow/bundle_place.h"

#include "util/hash.h"

namespace provision {
namespace {

/// Returns their size.
uint64_t copy_files(Session& session, const std::map<std::string, FetchRequest>& files,
                    const fs::path& folder) {
  const std::vector<std::pair<std::string, FetchRequest>> list(files.begin(), files.end());
  std::atomic<uint64_t> bytes{0};
  parallel_for(list.size(), session.resources.threads(8), [&](size_t i) {
    const auto& [path, wanted] = list[i];
    const fs::path target = folder / path;
    if (!is_file(target) || sha256_of_file(target) != wanted.sha256)
      copy_into_place(session.store.archive(wanted).path, target);
    bytes += File::open_read(target).size();
  });
  flush_volume(folder);
  return bytes;
}

/// What earlier bundles left there. Such a file lies in a folder named after its hash; any other
/// is the user's, and so is one that the manifest pins.
std::vector<fs::path> find_surplus(const Project& project,
                                   const std::map<std::string, FetchRequest>& files,
                                   const fs::path& folder) {
  std::set<fs::path> pinned;
  for (const Pin& pin : project.manifest.pins) {
    if (pin.origin.is_path() &&
        is_allowed(project.location.local_path(pin.origin.path()), Use::see))
      pinned.insert(real_path(project.location.local_path(pin.origin.path())));
  }
  std::vector<fs::path> surplus;
  for (const std::string& sha256 : list_folder(folder / "wheels")) {
    const fs::path holder = folder / "wheels" / sha256;
    if (!is_hex(sha256, 64) || !is_real_folder(holder)) continue;
    bool emptied = true;
    for (const std::string& name : list_folder(holder)) {
      const fs::path path = holder / name;
      const bool needed =
          files.contains(BundleIndex::path_of(sha256, name)) || pinned.contains(real_path(path));
      if (!needed &&
          (TempDir::is_name(name) || (is_file(path) && sha256_of_file(path) == sha256))) {
        surplus.push_back(path);
      } else {
        emptied = false;
      }
    }
    if (emptied) surplus.push_back(holder);
  }
  return surplus;
}

bool has_hash(const fs::path& path, const std::string& sha256) {
  return !sha256.empty() && is_file(path) && sha256_of_file(path) == sha256;
}

class BundleFolder final : public BundlePlace {
 public:
  BundleFolder(fs::path folder, const Project& project, Session& session)
      : folder_(std::move(folder)), project_(project), session_(session) {
    const bool has_project = path_exists(folder_ / "wheels.toml") ||
                             path_exists(folder_ / "wheels.lock") ||
                             path_exists(folder_ / "bundle.json");
    if (is_same_file(folder_, project.location.folder) ||
        (has_project && !BundleIndex::fetch(Url::of_path(folder_.string()), session.http)))
      throw holds_a_project(folder_.string());
    require_writable(folder_);
  }

  uint64_t write(const BundleContents& contents, const SaveLock& save_lock) override {
    Reporter& reporter = session_.reporter;
    make_folders(folder_ / "wheels");
    const FileLock alone(folder_ / "wheels", folder_.string(), reporter);
    const fs::path program = folder_ / BundleContents::program_name;
    const bool has_earlier_program = has_hash(program, earlier_program_sha256());
    if (!contents.program.empty() && path_exists(program) && !has_earlier_program &&
        !has_hash(program, contents.index.program_sha256))
      throw is_in_the_way(program.string());

    uint64_t bytes = copy_files(session_, contents.files, folder_);
    std::vector<fs::path> surplus = find_surplus(project_, contents.files, folder_);
    if (!contents.program.empty()) {
      // A copy that is running there goes on undisturbed.
      copy_into_place(contents.program, program, true);
      bytes += File::open_read(program).size();
    } else if (has_earlier_program) {
      surplus.push_back(program);
    }
    write_texts(contents, save_lock);
    for (const fs::path& path : surplus) {
      if (!remove_debris(path))
        reporter.warn(
            fmt::format("the bundle no longer needs {}, which cannot be removed", path.string()));
    }
    return bytes;
  }

 private:
  std::string earlier_program_sha256() const {
    return text_of(parse_json(read_if_present(folder_ / "bundle.json").value_or("")),
                   "program-sha256");
  }

  void write_texts(const BundleContents& contents, const SaveLock& save_lock) const {
    std::vector<std::unique_ptr<FileUpdate>> updates;
    updates.push_back(save_lock());
    for (const auto& file : contents.texts()) {
      const auto whole_text = [&](const FileContents& /*current*/) { return file.second; };
      updates.push_back(
          std::make_unique<FileUpdate>(folder_ / file.first, whole_text, session_.reporter));
    }
    for (const auto& update : updates) {
      if (update) update->keep();
    }
  }

  fs::path folder_;
  const Project& project_;
  Session& session_;
};

}  // namespace

std::unique_ptr<BundlePlace> bundle_folder(const fs::path& folder, const Project& project,
                                           Session& session) {
  return std::make_unique<BundleFolder>(folder, project, session);
}

}  // namespace provision
