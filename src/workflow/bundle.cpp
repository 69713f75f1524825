#include "workflow/bundle.h"

#include "locking/lock_file.h"
#include "project/sharing.h"
#include "util/hash.h"

namespace provision {
namespace {

using Kind = LockedPackage::Kind;

/// What goes into a bundle.
struct Contents {
  BundleIndex index;
  Lock lock;
  /// By their paths in it.
  std::map<std::string, FetchRequest> files;
  Strings left_out;
};

void require_own_folder(const Project& project, const fs::path& folder) {
  const bool has_project =
      path_exists(folder / "wheels.toml") || path_exists(folder / "wheels.lock");
  if (is_same_file(folder, project.location.folder) ||
      (has_project && !is_file(folder / "bundle.json"))) {
    throw Error(Code::usage, fmt::format("{} already holds a project", folder.string()),
                "give the bundle a folder of its own");
  }
  require_writable(folder);
}

void add_built_wheel(Workspace& workspace, const LockedPackage& package, const LockedRow& row,
                     Contents& contents) {
  const std::string identity = workspace.builder.identity_of(package, row.key);
  const FetchRequest wheel = workspace.builder.built_wheel(package, row);
  const std::string known = workspace.session.cache.built(identity).value_or("");
  const std::string path =
      has(known, wheel.sha256) ? known : BundleIndex::path_of(wheel.sha256, "built.whl");
  contents.index.built[identity] = path;
  contents.files[path] = wheel;
}

void add_row(Workspace& workspace, const LockedRow& row, Contents& contents) {
  for (const LockedPackage& package : row.packages) {
    if (package.kind != Kind::git && package.kind != Kind::editable)
      contents.files[BundleIndex::path_of(package.sha256, package.file)] =
          workspace.index_client.request_for(package);
    if (package.kind == Kind::sdist || package.kind == Kind::git)
      add_built_wheel(workspace, package, row, contents);
    if (package.kind == Kind::editable) add_unique(contents.left_out, package.name);
  }
  LockedRow& copy = contents.lock.rows.emplace_back(row);
  const auto is_editable = [](const LockedPackage& package) {
    return package.kind == Kind::editable;
  };
  if (std::erase_if(copy.packages, is_editable) > 0) copy.text.clear();
}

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

/// Null if there is nothing to save, or nowhere to save it.
std::unique_ptr<FileUpdate> save_new_rows(Workspace& workspace,
                                          const std::vector<LockedRow>& rows) {
  const Project& project = workspace.project;
  if (rows.empty() || project.location.is_remote() ||
      !is_allowed(project.location.folder, Use::write))
    return nullptr;
  return save_rows(project, rows, workspace.candidates(), workspace.session.reporter);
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

Bundled write_bundle(Workspace& workspace, const BundleOptions& options) {
  const fs::path& folder = options.folder;
  const FreshRows fresh = workspace.locker().fresh_rows(options.rows, options.stale);
  const std::vector<LockedRow>& rows = fresh.chosen;
  Session& session = workspace.session;
  fresh.mention_left_out(session.reporter);
  if (fresh.mismatches.size() >= rows.size() && !rows.empty())
    session.reporter.warn(fresh.mismatches[0]);
  const Project& project = workspace.project;
  require_own_folder(project, folder);
  const std::string manifest = manifest_to_share(project, "bundle", session.reporter);
  Contents contents{.index = {sha256_of(manifest)}, .lock = {.bases = project.lock.bases}};
  for (const LockedRow& row : rows) add_row(workspace, row, contents);

  make_folders(folder / "wheels");
  const FileLock alone(folder / "wheels", folder.string(), session.reporter);
  Bundled result{.files = contents.files.size(),
                 .bytes = copy_files(session, contents.files, folder),
                 .left_out = contents.left_out};
  for (const LockedRow& row : rows) result.rows.push_back(row.name);

  const std::vector<fs::path> surplus = find_surplus(project, contents.files, folder);

  std::vector<std::unique_ptr<FileUpdate>> updates;
  if (options.stale == StaleRows::lock) updates.push_back(save_new_rows(workspace, fresh.unsaved));
  // The index comes first, since it is what tells a bundle from a project.
  const std::vector<std::pair<std::string, std::string>> texts{
      {"bundle.json", contents.index.str()},
      {"wheels.lock", contents.lock.str()},
      {"wheels.toml", manifest}};
  for (const auto& file : texts) {
    const auto whole_text = [&](const FileContents& /*current*/) { return file.second; };
    updates.push_back(
        std::make_unique<FileUpdate>(folder / file.first, whole_text, session.reporter));
  }
  for (const auto& update : updates) {
    if (update) update->keep();
  }
  updates.clear();

  for (const fs::path& path : surplus) {
    if (!remove_debris(path))
      session.reporter.warn(
          fmt::format("the bundle no longer needs {}, which cannot be removed", path.string()));
  }
  return result;
}

}  // namespace

Bundled bundle(Session& session, const Location& location, const BundleOptions& options) {
  Bundled bundled;
  with_restarts(session, location, [&](Workspace& workspace) {
    bundled = write_bundle(workspace, options);
    return Ending::done;
  });
  return bundled;
}

}  // namespace provision
