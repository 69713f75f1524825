#include "workflow/audit.h"

#include "audit/public_names.h"
#include "util/interrupt.h"

namespace provision {
namespace {

/// Each file once.
std::vector<const LockedPackage*> packages_of(const std::vector<Candidate>& rows) {
  std::map<Strings, const LockedPackage*> all;
  const auto add = [&](const LockedPackage& package) {
    all.emplace(Strings{package.name, package.version, package.source_digest()}, &package);
  };
  for (const Candidate& candidate : rows) {
    for (const LockedPackage& package : candidate.locked->packages) {
      add(package);
      std::ranges::for_each(package.build, add);
    }
  }
  return each_of(std::views::values(all), std::identity());
}

void warn_if_lock_is_stale(Workspace& workspace) {
  if (workspace.project.is_sealed_bundle()) return;
  try {
    require_fresh_lock(workspace.session, workspace.project);
  } catch (const Error& error) {
    if (error.code() != Code::stale) throw;
    workspace.session.reporter.warn(error.headline() + ", and is audited as it is");
  }
}

/// Asking a package's own index gives nothing away.
void ask_own_indexes(const std::vector<const LockedPackage*>& packages, Workspace& workspace,
                     Audited& result) {
  std::mutex mutex;
  parallel_for(packages.size(), workspace.session.resources.threads(16), [&](size_t i) {
    const LockedPackage& package = *packages[i];
    if (!package.origin.is_index() || package.kind == LockedPackage::Kind::archive) return;
    const IndexRef index = package.origin.index();
    const auto find = [&](const std::string& id, const std::string& summary) {
      const std::lock_guard guard(mutex);
      result.vulnerabilities.push_back({package.name, package.version, id, {}, "", summary});
    };
    try {
      const IndexFile* file =
          find_named(workspace.indexes.files(index, package.name), package.file);
      if (workspace.indexes.is_quarantined(index, package.name)) {
        find("quarantined", "its index holds it to be unsafe");
      } else if (file == nullptr) {
        workspace.session.reporter.warn(
            fmt::format("{} is no longer on the index `{}`, which also deletes malware",
                        package.file, index.name));
      } else if (file->yanked) {
        find("yanked", file->yanked->empty() ? "its publisher has withdrawn it" : *file->yanked);
      }
    } catch (const Error& error) {
      throw_if_interrupted();
      const std::lock_guard guard(mutex);
      result.index_failure = error;
      result.unchecked.push_back(
          {package.name, package.version,
           fmt::format("the index `{}` could not say whether it is yanked", index.name)});
    }
  });
}

}  // namespace

Audited audit(Workspace& workspace, const AuditOptions& options) {
  Session& session = workspace.session;
  std::vector<Candidate> rows = frozen_candidates(workspace.project);
  if (!options.row.empty()) rows = rows_named(rows, options.row);
  warn_if_lock_is_stale(workspace);

  Audited result;
  for (const Candidate& candidate : rows) {
    if (candidate.locked->host_torch)
      result.unchecked.push_back({"torch", "", "it is the host's, and not in the lock"});
  }
  const PublicNames names(workspace.project, session.settings, session.http.credentials(),
                          options.public_names);
  const std::vector<const LockedPackage*> packages = packages_of(rows);
  std::vector<OsvQuery> queries;
  for (const LockedPackage* package : packages) {
    if (std::string why = names.why_private(*package); !why.empty()) {
      result.unchecked.push_back({package->name, package->version, std::move(why)});
    } else {
      queries.push_back({package->name, lenient_version(package->version).without_local()});
    }
  }
  sort_unique(queries);
  result.checked = queries.size();
  try {
    result.vulnerabilities = ask_osv(queries, options.service, session.http);
  } catch (const Error& error) {
    throw error.within("the audit could not be made");
  }
  ask_own_indexes(packages, workspace, result);

  std::vector<Vulnerability>& found = result.vulnerabilities;
  const auto identity = [](const Vulnerability& each) {
    return std::tie(each.package, each.version, each.id);
  };
  std::ranges::sort(found, {}, identity);
  found.erase(std::ranges::unique(found, {}, identity).begin(), found.end());
  result.ignored = std::erase_if(found, [&](const Vulnerability& each) {
    return std::ranges::any_of(options.ignored, [&](const std::string& id) {
      return lower(id) == lower(each.id) || includes(each_of(each.aliases, lower), lower(id));
    });
  });
  sort_unique(result.unchecked);
  return result;
}

}  // namespace provision
