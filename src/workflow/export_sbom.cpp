#include "audit/public_names.h"
#include "audit/sbom.h"
#include "spec/torch.h"
#include "util/text_file.h"
#include "workflow/export.h"

namespace provision {
namespace {

/// What a pyproject.toml says of its licence, as METADATA would.
std::string metadata_of_folder(const fs::path& folder) {
  const std::string file = folder / "pyproject.toml";
  const Toml root = parse_toml(decode_text(read_if_present(file).value_or(""), file), file);
  const Toml& licence = root["project"]["license"];
  std::string text =
      fmt::format("License-Expression: {}\nLicense: {}\n", join(words(licence.text), " "),
                  join(words(licence["text"].text), " "));
  for (const std::string& classifier : root["project"]["classifiers"].strings())
    text += fmt::format("Classifier: {}\n", join(words(classifier), " "));
  return text;
}

/// Nothing of the package is run.
std::string metadata_of_source(const LockedPackage& package, Workspace& workspace) {
  Session& session = workspace.session;
  if (package.kind == LockedPackage::Kind::editable)
    return metadata_of_folder(workspace.project.location.local_path(package.origin.path()));
  const TempDir scratch = session.cache.scratch();
  LockedPackage source = package;
  const fs::path folder = workspace.builder.check_out(source, scratch.path());
  const auto stated = read_if_present(folder / "PKG-INFO");
  return stated ? *stated : metadata_of_folder(folder);
}

std::string address_of(const LockedPackage& package, const Workspace& workspace) {
  if (package.origin.is_path()) return percent_encode(package.origin.path(), "/");
  if (package.origin.is_url()) return package.origin.url();
  // The index as the project names it, and not this machine's mirror of it.
  const IndexRef index = package.origin.index();
  const IndexSpec* declared = find_named(workspace.project.manifest.indexes, index.name);
  std::string root = index.is_pytorch() ? pytorch_index_url : "https://pypi.org/simple";
  if (index.name == IndexRef::nvidia_name) root = nvidia_archives_url;
  if (declared != nullptr && !declared->url.empty()) root = declared->url;
  return (Url::of(root) / index.folder).stored();
}

}  // namespace

std::string export_sbom(Workspace& workspace, const LockedRow& row) {
  const Project& project = workspace.project;
  std::vector<SbomPart> parts;
  Strings needed;
  for (const LockedPackage& package : row.packages) {
    parts.push_back({&package,
                     package.is_built_from_source() ? metadata_of_source(package, workspace) : "",
                     address_of(package, workspace), source_of_pin(package, project.manifest)});
    append(needed, package.needs);
  }
  parallel_for(parts.size(), workspace.session.resources.threads(16), [&](size_t i) {
    if (parts[i].package->kind == LockedPackage::Kind::wheel)
      parts[i].metadata = only_text_in(
          workspace.index_client.members_of(*parts[i].package, info_file_called("METADATA")));
  });

  Strings roots;
  for (const Requirement& requirement : project.all_requirements())
    roots.push_back(row.name_of(requirement.name));
  for (const LockedPackage& package : row.packages) {
    if (package.pinned() || !includes(needed, package.name)) roots.push_back(package.name);
  }
  if (row.host_torch)
    workspace.session.reporter.warn("the host's torch and its libraries are not in the list");
  const bool has_name = project.own && !project.own->name.empty();
  return cyclonedx_of(has_name ? project.own->name : project.location.folder.filename().string(),
                      row, parts, roots);
}

}  // namespace provision
