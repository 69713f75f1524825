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

/// What a package's own index says of it. Asking that gives nothing away.
struct Standing {
  std::optional<Vulnerability> finding;
  /// Set unless the index knows it. The lock may have been made where `pypi` was a private index.
  std::string why_unknown;
  std::optional<Error> failure;
};

Standing standing_of(const LockedPackage& package, Indexes& indexes) {
  if (!package.origin.is_index() || package.kind == LockedPackage::Kind::archive) return {};
  const IndexRef index = package.origin.index();
  const auto finding = [&](const std::string& id, const std::string& summary) {
    return Vulnerability{package.name, package.version, id, {}, "", summary};
  };
  try {
    const IndexFile* file = find_named(indexes.files(index, package.name), package.file);
    if (indexes.is_quarantined(index, package.name))
      return {finding("quarantined", "Its index holds it to be unsafe")};
    if (file == nullptr)
      return {finding("missing", "Its file is not on its index, which also deletes malware"),
              fmt::format("the index `{}` does not have it here", index.name)};
    if (!file->yanked) return {};
    return {finding("yanked",
                    file->yanked->empty() ? "Its publisher has withdrawn it" : *file->yanked)};
  } catch (const Error& error) {
    throw_if_interrupted();
    return {.why_unknown = fmt::format("the index `{}` could not be asked", index.name),
            .failure = error};
  }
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
  std::vector<Standing> standings(packages.size());
  parallel_for(packages.size(), session.resources.threads(16),
               [&](size_t i) { standings[i] = standing_of(*packages[i], workspace.indexes); });
  std::vector<OsvQuery> queries;
  for (size_t i = 0; i < packages.size(); ++i) {
    const LockedPackage& package = *packages[i];
    const Standing& standing = standings[i];
    if (standing.finding) result.vulnerabilities.push_back(*standing.finding);
    if (standing.failure) result.index_failure = standing.failure;
    std::string why = names.why_private(package);
    if (why.empty()) why = standing.why_unknown;
    if (why.empty() || names.is_stated(package.name)) {
      queries.push_back({package.name, lenient_version(package.version).without_local()});
    } else {
      result.unchecked.push_back({package.name, package.version, why});
    }
  }
  sort_unique(queries);
  result.checked = queries.size();
  try {
    append(result.vulnerabilities, ask_osv(queries, options.service, session.http));
  } catch (const Error& error) {
    throw error.within("the audit could not be made");
  }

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
