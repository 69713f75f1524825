#include "workflow/export.h"

namespace provision {

LockedRow row_to_export(Workspace& workspace, const std::string& name) {
  const Project& project = workspace.project;
  const auto selector = [&] {
    return workspace.selector(workspace.destination(Destination::Access::read),
                              usual_rows_from(project));
  };
  Strings names;
  HostOf host_of;
  if (!name.empty()) {
    names = {name};
  } else if ((project.is_sealed_bundle() ? project.lock.rows.size()
                                         : workspace.candidates().size()) > 1) {
    names = {selector().best("").row.name};
  }
  // The only row needs no look at the host, unless it has alternatives.
  if (name.empty()) host_of = [&] { return selector().host; };
  const FreshRows fresh = workspace.locker().fresh_rows(
      names, project.lock_bytes.empty() ? StaleRows::lock : StaleRows::refuse, host_of);
  const std::vector<LockedRow>& rows = fresh.chosen;
  for (const std::string& mismatch : fresh.mismatches) workspace.session.reporter.warn(mismatch);
  if (rows.size() > 1) throw names_several_rows(name, rows.size(), rows[0].name);
  return rows.at(0);
}

std::string export_lock(Workspace& workspace, const LockedRow& row, ExportFormat format,
                        const fs::path& folder) {
  const std::vector<LockedPackage> listed = those(row.packages, [](const LockedPackage& package) {
    return package.kind != LockedPackage::Kind::archive;
  });
  std::vector<Exported> packages(listed.size());
  parallel_for(packages.size(), workspace.session.resources.threads(16), [&](size_t i) {
    const LockedPackage& package = listed[i];
    packages[i].package = &package;
    if (!export_needs_address(format, package)) return;
    Url url = !package.origin.is_index()
                  ? workspace.project.location.resolve(package.origin.address())
                  : workspace.index_client.locate(package).url;
    if (url.is_file() && !package.origin.is_url()) {
      const std::string relative = relative_path(url.local_path(), folder);
      packages[i].address = relative.starts_with('.') ? relative : "./" + relative;
      packages[i].file_url = url.str();
    } else {
      url.path = replace_all(url.path, "+", "%2B");
      packages[i].address = url.stored();
    }
  });
  Strings caveats;
  if (listed.size() < row.packages.size())
    caveats.emplace_back(
        "the CUDA toolkit is left out, since only provision installs its archives");
  std::string text = export_row(format, row, packages, caveats);
  for (const std::string& caveat : caveats) workspace.session.reporter.warn(caveat);
  return text;
}

}  // namespace provision
