#include "workflow/bundle.h"

#include "binary/elf.h"
#include "locking/lock_file.h"
#include "project/sharing.h"
#include "session/python_archive.h"
#include "session/python_install.h"
#include "util/config.h"
#include "util/hash.h"
#include "workflow/bundle_place.h"

namespace provision {
namespace {

using Kind = LockedPackage::Kind;

void add_built_wheel(Workspace& workspace, const LockedPackage& package, const LockedRow& row,
                     BundleContents& contents) {
  const std::string identity = workspace.builder.identity_of(package, row.key);
  const FetchRequest wheel = workspace.builder.built_wheel(package, row);
  const std::string known = workspace.session.cache.built(identity).value_or("");
  const std::string path =
      has(known, wheel.sha256) ? known : BundleIndex::path_of(wheel.sha256, "built.whl");
  contents.index.built[identity] = path;
  contents.files[path] = wheel;
}

void add_files(Workspace& workspace, const LockedRow& row, BundleContents& contents) {
  for (const LockedPackage& package : row.packages) {
    if (package.kind != Kind::git && package.kind != Kind::editable)
      contents.files[BundleIndex::path_of(package.sha256, package.file)] =
          workspace.index_client.request_for(package);
    if (package.kind == Kind::sdist || package.kind == Kind::git)
      add_built_wheel(workspace, package, row, contents);
  }
}

void add_row(Workspace& workspace, const LockedRow& row, BundleContents& contents) {
  add_files(workspace, row, contents);
  LockedRow& copy = contents.lock.rows.emplace_back(row);
  const auto is_editable = [](const LockedPackage& package) {
    return package.kind == Kind::editable;
  };
  if (std::erase_if(copy.packages, is_editable) > 0) copy.text.clear();
}

void add_build_tools(Workspace& workspace, const std::vector<LockedRow>& rows,
                     BundleContents& contents) {
  Lock all;
  for (const LockedRow& row : rows) {
    for (const LockedPackage& package : row.packages) {
      if (package.kind != Kind::editable) continue;
      LockedRow tools = workspace.builder.tools_to_bundle(package, row);
      if (tools.packages.empty() || find_named(all.rows, tools.name) != nullptr) continue;
      add_files(workspace, tools, contents);
      // A build starts with the lock's, whatever its backend then asks for.
      add_files(workspace, {.name = row.name, .key = tools.key, .packages = package.build},
                contents);
      all.rows.push_back(std::move(tools));
    }
  }
  if (!all.rows.empty()) contents.index.build_tools = all.str();
}

/// Returns the archive, which the cache keeps.
fs::path packed_python(Workspace& workspace, const Key& key) {
  Session& session = workspace.session;
  const auto pack = [&](const fs::path& folder) {
    const PythonDownload wanted{.version = key.python,
                                .platform = key.platform,
                                .folder = folder / "uv",
                                .shown_folder = "the bundle",
                                .lacking = "the bundle",
                                .by_hand = "leave --with-python out"};
    const fs::path installation =
        download_python_for(packed_python_place, session, workspace.uv, wanted);
    make_folders(folder / "packed");
    pack_python(installation, folder / "packed" / (installation.filename().string() + ".tar.gz"));
    remove_tree(wanted.folder);
  };
  // Each release has its own uv, and so its own patch release of Python.
  const std::string id =
      sha256_of(fmt::format("packed {} {} {} {}", program_version, key.python.str(), key.platform,
                            session.settings.python_downloads_json));
  const fs::path folder = session.cache.base(id, "Python " + key.python.str(), pack) / "packed";
  return folder / list_folder(folder).at(0);
}

void add_pythons(Workspace& workspace, const std::vector<LockedRow>& rows,
                 BundleContents& contents) {
  for (const LockedRow& row : rows) {
    const std::string name = BundleIndex::python_name(row.key.python, row.key.platform);
    if (row.host_torch)
      workspace.session.reporter.warn(
          fmt::format("{} uses the host's torch, and so the host's Python too", row.name));
    if (row.host_torch || contents.index.pythons.contains(name)) continue;
    const fs::path archive = packed_python(workspace, row.key);
    const std::string sha256 = sha256_of_file(archive);
    const std::string path = BundleIndex::path_of(sha256, archive.filename());
    contents.index.pythons[name] = path;
    contents.files[path] = {
        .name = "Python", .sha256 = sha256, .urls = {Url::of_path(archive.string())}};
  }
}

void add_program(const std::vector<LockedRow>& rows, BundleContents& contents, Reporter& reporter) {
  // Read through /proc, it is this very program, even if its file has been replaced since.
  contents.program = "/proc/self/exe";
  const std::string bytes = read_file(contents.program);
  contents.index.program_sha256 = sha256_of(bytes);
  if (const auto elf = Elf::parse(bytes, Elf::Depth::linking); elf && !elf->needed.empty())
    reporter.warn(fmt::format(
        "this provision is linked dynamically, so the bundle's copy runs only where there are "
        "{}; a released one needs none",
        join_some(elf->needed, 3)));
  for (const LockedRow& row : rows) {
    if (row.key.platform == this_machine()) continue;
    reporter.warn(fmt::format("the bundle's provision is for {}, so nodes of {} need their own",
                              this_machine(), row.key.platform));
  }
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

Bundled write_bundle(Workspace& workspace, const BundleOptions& options) {
  const FreshRows fresh = workspace.locker().fresh_rows(options.rows, options.stale);
  const std::vector<LockedRow>& rows = fresh.chosen;
  Session& session = workspace.session;
  fresh.mention_left_out(session.reporter);
  if (fresh.mismatches.size() >= rows.size() && !rows.empty())
    session.reporter.warn(fresh.mismatches[0]);
  const Project& project = workspace.project;
  const auto place = options.target.is_s3()
                         ? bundle_in_bucket(options.target, project, session)
                         : bundle_folder(options.target.local_path(), project, session);
  BundleContents contents{.lock = {.bases = project.lock.bases},
                          .manifest = manifest_to_share(project, "bundle", session.reporter)};
  contents.index.manifest_sha256 = sha256_of(contents.manifest);
  for (const LockedRow& row : rows) add_row(workspace, row, contents);
  add_build_tools(workspace, rows, contents);
  if (options.with_python) {
    add_pythons(workspace, rows, contents);
    add_program(rows, contents, session.reporter);
  }

  const auto save_lock = [&] {
    return options.stale == StaleRows::lock ? save_new_rows(workspace, fresh.unsaved) : nullptr;
  };
  Bundled result{.rows = each_of(rows, &LockedRow::name),
                 .files = contents.files.size() + (options.with_python ? 1 : 0),
                 .bytes = place->write(contents, save_lock)};
  for (const LockedRow& row : rows) {
    for (const std::string& name : row.editable_names()) add_unique(result.left_out, name);
  }
  for (const auto& [name, path] : contents.index.pythons) result.pythons.push_back(name);
  return result;
}

}  // namespace

Bundled bundle(Session& session, const Location& location, const BundleOptions& options) {
  if (options.target.is_s3() && session.settings.network.offline)
    throw Error(Code::usage, "a bucket cannot be written with --offline",
                "leave --offline out, or write the bundle to a folder");
  Bundled bundled;
  with_restarts(session, location, [&](Workspace& workspace) {
    bundled = write_bundle(workspace, options);
    return Ending::done;
  });
  return bundled;
}

}  // namespace provision
