#include "cli/locate.h"
#include "cli/options.h"
#include "cli/tree_drawing.h"
#include "workflow/row_view.h"

namespace provision {
namespace {

Result run_tree(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  const RowView view = RowView::of(workspace, arguments.text("row"));
  view.require_edges();
  session.reporter.info(fmt::format("In the row {}", view.row.name));
  const Strings roots = arguments.flag("package") ? arguments.names("package") : view.roots();

  Json packages = Json::object();
  const auto label_of = [&](const std::string& name) {
    const LockedPackage& package = view.require(name, workspace.project);
    packages[name] = {
        {"version", package.version}, {"needs", package.needs}, {"groups", package.groups}};
    const bool shows_groups = !package.groups.empty() && includes(roots, name);
    return fmt::format("{} {}{}", name, package.version,
                       shows_groups ? fmt::format(" (group {})", join(package.groups, ", ")) : "");
  };
  const auto needs_of = [&](const std::string& name) {
    return view.require(name, workspace.project).needs;
  };
  const std::string text =
      TreeDrawing{label_of, needs_of, arguments.number("depth", 100, 0, 100)}.draw(roots);
  return {{{"row", view.row.name}, {"roots", roots}, {"packages", packages}}, text};
}

}  // namespace

CommandSpec tree_command() {
  return {"tree",
          "Show which package needs which",
          {manifest_argument(), row_option(),
           without_variable(list("package", "NAME", "Start at this package")),
           value("depth", "N", "Show at most this many levels of dependencies")},
          {"provision tree", "provision tree --package torch --depth 1"},
          run_tree};
}

}  // namespace provision
