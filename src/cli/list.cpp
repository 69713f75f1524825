#include "cli/locate.h"
#include "cli/options.h"
#include "workflow/row_view.h"

namespace provision {
namespace {

std::string origin_of(const LockedPackage& package) {
  if (package.pinned()) return "pin";
  if (package.kind != LockedPackage::Kind::wheel) return package.kind_name();
  return package.origin.is_index() ? package.origin.index().str() : "url";
}

/// The plain name that the row has taken it for; empty if there is none.
std::string written_name_of(const LockedPackage& package, const LockedRow& row) {
  for (const auto& [name, flavour] : row.flavours) {
    if (row.name_of(name) == package.name && flavour != name) return name;
  }
  return "";
}

/// What is there to say beside the version.
std::string remarks_on(const LockedPackage& package, const RowView& view) {
  Strings remarks;
  if (const std::string name = written_name_of(package, view.row); !name.empty())
    remarks.push_back(fmt::format("`{}` for `{}`", view.row.flavours.at(name), name));
  if (!package.groups.empty()) remarks.push_back("group " + join(package.groups, ", "));
  if (!view.installed) return join(remarks, "; ");
  const auto present = view.installed->find(package.name);
  if (present == view.installed->end()) {
    remarks.emplace_back("not installed");
  } else if (lenient_version(present->second).without_local() !=
             lenient_version(package.version).without_local()) {
    remarks.push_back(present->second + " is installed");
  }
  return join(remarks, "; ");
}

/// By name, with what is installed and not in the row last.
Result list_row(const RowView& view) {
  Result result{{{"row", text_or_null(view.row.name)}, {"packages", Json::array()}}};
  std::vector<Strings> table{{"Package", "Version", view.row.name.empty() ? "" : "From", ""}};
  std::map<std::string, std::string> others =
      view.installed.value_or(std::map<std::string, std::string>{});
  std::vector<LockedPackage> packages = view.row.packages;
  std::ranges::sort(packages, {}, &LockedPackage::name);
  for (const LockedPackage& package : packages) {
    const auto present = others.extract(package.name);
    table.push_back({package.name, package.version, origin_of(package), remarks_on(package, view)});
    result.json["packages"].push_back(
        {{"name", package.name},
         {"version", package.version},
         {"from", origin_of(package)},
         {"groups", package.groups},
         {"written_as", text_or_null(written_name_of(package, view.row))},
         {"installed", present ? Json(present.mapped()) : Json()}});
  }
  for (const auto& [name, version] : others) {
    table.push_back({name, version, "", view.row.name.empty() ? "" : "not in the lock"});
    result.json["packages"].push_back({{"name", name},
                                       {"version", version},
                                       {"from", nullptr},
                                       {"groups", Json::array()},
                                       {"written_as", nullptr},
                                       {"installed", version}});
  }
  result.text = format_columns(table);
  return result;
}

Result run_list(const Arguments& arguments, Session& session) {
  const Location location = manifest_from(arguments, session.reporter);
  const bool may_lack_manifest = !arguments.flag("manifest") && !arguments.flag("row");
  Workspace workspace(session, may_lack_manifest ? Project::load_or_empty(location, session.http)
                                                 : Project::load(location, session.http));
  if (workspace.project.lock.rows.empty() && !arguments.flag("row")) {
    const Destination destination = workspace.destination(Destination::Access::read);
    const Environment& environment = destination.require(Code::usage);
    session.reporter.info(fmt::format("In {}", environment.prefix.string()));
    return list_row({.installed = installed_versions(environment)});
  }
  const RowView view = RowView::of(workspace, arguments.text("row"));
  session.reporter.info(fmt::format("In the row {}", view.row.name));
  return list_row(view);
}

}  // namespace

CommandSpec list_command() {
  return {"list",
          "List a row's packages, and whether each is installed",
          {manifest_argument(), row_option()},
          {"provision list", "provision list --row cpu --json"},
          run_list};
}

}  // namespace provision
