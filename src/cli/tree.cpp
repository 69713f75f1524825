#include "cli/locate.h"
#include "cli/options.h"
#include "cli/tree_drawing.h"
#include "workflow/row_view.h"

namespace provision {
namespace {

Result run_tree(const Arguments& arguments, Session& session) {
  Strings roots = arguments.list("names");
  Workspace workspace(session, manifest_among(roots, arguments, session.reporter));
  const RowView view = RowView::of(workspace, arguments.text("row"));
  view.require_edges(session.reporter);
  session.reporter.info(fmt::format("In the row {}", view.row.name));
  std::ranges::transform(roots, roots.begin(), normalize_name);
  if (roots.empty()) roots = view.roots();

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
      TreeDrawing{label_of, needs_of, arguments.number("depth", UINT_MAX, 0, UINT_MAX)}.draw(roots);
  return {.json = {{"row", view.row.name}, {"roots", roots}, {"packages", packages}},
          .text = text,
          .is_verbatim = true};
}

}  // namespace

CommandSpec tree_command() {
  return {"tree",
          "Show which package needs which",
          {{"names", Option::Kind::positionals, "NAME", "Start at these packages"},
           manifest_option(),
           row_option(),
           value("depth", "N", "Show at most this many levels of dependencies")},
          {"provision tree", "provision tree torch --depth 1"},
          run_tree};
}

}  // namespace provision
