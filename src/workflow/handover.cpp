#include "workflow/handover.h"

#include <unistd.h>

#include "util/encoding.h"
#include "util/hash.h"
#include "workflow/sources.h"

namespace provision {

namespace {

using Kind = LockedPackage::Kind;

/// A bundle is served to many, so its manifest takes no password or token along.
std::string without_secrets(const Project& project) {
  std::string text = decode_text(project.manifest_bytes, project.manifest.name);
  for (size_t at = 0; (at = text.find("://", at)) != std::string::npos; ++at) {
    const size_t query = text.find_first_of("?#\" \t\r\n", at);
    if (query == std::string::npos || text[query] != '?') continue;
    const size_t length = text.find_first_of("#\"' \t\r\n", query) - query;
    const Url url{.query = replace_all(text.substr(query, length), "\\u0026", "&")};
    if (url.stored() != url.str()) text.erase(query, length);
  }
  return redact_urls(text);
}

}  // namespace

std::vector<LockedRow> locked_rows(Workspace& workspace, const Strings& names, bool may_lock) {
  const Project& project = workspace.project;
  const std::vector<Candidate> all = project.is_sealed_bundle()
                                         ? frozen_candidates(project)
                                         : all_candidates(workspace, project.manifest);
  std::vector<Candidate> chosen = names.empty() ? all : std::vector<Candidate>{};
  for (const std::string& name : names) append(chosen, rows_named(all, name));
  const auto hopeless = [&](const Candidate& candidate) {
    return !candidate.row.declared &&
           (!candidate.row.problems.empty() || project.lock.was_dropped(candidate.digest));
  };
  if (!all_of(chosen, hopeless)) std::erase_if(chosen, hopeless);
  std::vector<LockedRow> rows;
  for (const Candidate& candidate : chosen) {
    if (find_named(rows, candidate.row.name) != nullptr) continue;
    if (candidate.locked == nullptr && !may_lock) {
      throw Error(Code::stale,
                  fmt::format("the row {} is stale, or is not in {}", candidate.row.name,
                              project.location.lock_name()),
                  "run `provision lock`");
    }
    rows.push_back(candidate.locked == nullptr ? lock_candidate(workspace, candidate, rows, {})
                                               : *candidate.locked);
    if (rows.back().name != candidate.row.name) rows.back().text.clear();
    rows.back().name = candidate.row.name;
  }
  return rows;
}

void save_new_rows(Workspace& workspace, const std::vector<LockedRow>& rows) {
  const Project& project = workspace.project;
  const auto is_new = [](const LockedRow& row) { return row.text.empty(); };
  if (project.location.is_remote() || !any_of(rows, is_new) ||
      access(project.location.folder.c_str(), W_OK) != 0)
    return;
  const std::vector<Candidate> candidates = all_candidates(workspace, project.manifest);
  for (const LockedRow& row : rows) {
    if (is_new(row)) SavedRow(workspace, row, candidates).keep();
  }
}

Bundled bundle(Workspace& workspace, std::vector<LockedRow> rows, const fs::path& folder) {
  Session& session = workspace.session;
  const Project& project = workspace.project;
  if (absolute_path(folder) == project.location.folder ||
      ((path_exists(folder / "wheels.toml") || path_exists(folder / "wheels.lock")) &&
       !is_file(folder / "bundle.json"))) {
    throw Error(Code::usage, fmt::format("{} already holds a project", folder.string()),
                "give the bundle a folder of its own");
  }
  require_writable(folder);
  Bundled result;

  const std::string manifest = without_secrets(project);
  BundleIndex index{sha256_of(manifest)};
  std::map<std::string, Wanted> files;
  for (LockedRow& row : rows) {
    result.rows.push_back(row.name);
    for (const LockedPackage& package : row.packages) {
      if (package.kind == Kind::wheel || package.kind == Kind::sdist)
        files[BundleIndex::path_of(package.sha256, package.file)] =
            workspace.catalog.wanted(package);
      if (package.kind == Kind::editable) add_unique(result.left_out, package.name);
      if (package.kind != Kind::sdist && package.kind != Kind::git) continue;
      if (row.key.platform != this_machine()) {
        throw Error(Code::incompatible,
                    fmt::format("{} has to be built for {}, which this machine cannot do",
                                package.name, row.name),
                    "bundle that row on a machine of its kind, or choose rows with --row");
      }
      const std::string identity = identity_of(project, package, row.key);
      const Wanted wheel = built_wheel(workspace, package, row);
      index.built[identity] = session.cache.recall("built", identity)
                                  .value_or(BundleIndex::path_of(wheel.sha256, "built.whl"));
      files[index.built[identity]] = wheel;
    }
    if (std::erase_if(row.packages, [](const LockedPackage& package) {
          return package.kind == Kind::editable;
        }) > 0)
      row.text.clear();
  }
  const std::vector<std::pair<std::string, Wanted>> list(files.begin(), files.end());
  make_folders(folder / "wheels");
  std::atomic<uint64_t> bytes{0};
  parallel_for(list.size(), session.resources.threads(8), [&](size_t i) {
    const fs::path target = folder / list[i].first;
    if (!is_file(target) || sha256_of_file(target) != list[i].second.sha256) {
      const Store::Archive archive = session.store.archive(list[i].second);
      const TempDir staging(target.parent_path());
      copy_path(archive.path, staging.path() / "file");
      rename_path(staging.path() / "file", target);
    }
    bytes += File::open_read(target).size();
  });
  flush_volume(folder);
  // This comes first, since it is what tells a bundle from a project.
  write_atomically(folder / "bundle.json", index.str());
  write_atomically(folder / "wheels.lock", Lock{{}, std::move(rows)}.str());
  write_atomically(folder / "wheels.toml", manifest);

  result.files = list.size();
  result.bytes = bytes;
  return result;
}

std::string export_lock(Workspace& workspace, const LockedRow& row, ExportFormat format,
                        const fs::path& folder) {
  std::vector<Exported> packages(row.packages.size());
  parallel_for(packages.size(), workspace.session.resources.threads(16), [&](size_t i) {
    const LockedPackage& package = row.packages[i];
    packages[i].package = &package;
    if (!export_needs_address(format, package)) return;
    Url url = package.index.empty() ? workspace.project.location.resolve(package.url + package.path)
                                    : workspace.catalog.locate(package).url;
    if (url.is_file() && package.url.empty()) {
      const std::string relative =
          fs::path(url.local_path()).lexically_relative(absolute_path(folder));
      packages[i].address = relative.starts_with('.') ? relative : "./" + relative;
    } else {
      url.path = replace_all(url.path, "+", "%2B");
      packages[i].address = url.stored();
    }
  });
  Strings caveats;
  std::string text = export_row(format, row, packages, caveats);
  for (const std::string& caveat : caveats) workspace.session.reporter.warn(caveat);
  return text;
}

}  // namespace provision
