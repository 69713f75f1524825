#include "cli/locate.h"
#include "cli/options.h"
#include "cli/tree_drawing.h"
#include "solve/toolkit.h"
#include "workflow/row_view.h"

namespace provision {
namespace {

Strings listed_under(const std::map<std::string, Strings>& lists, const std::string& name) {
  const auto found = lists.find(name);
  return found == lists.end() ? Strings{} : found->second;
}

/// The limits in force that hold a package back, or bring it in.
Strings limits_on(const LockedPackage& package, const LockedRow& row) {
  Strings lines;
  const Strings compiling = compiling_at_first_use(row);
  if (is_compiler_part(package.name) && !compiling.empty() &&
      !toolkit_release_among(row.versions()).empty())
    lines.push_back(
        fmt::format("It is a part of the CUDA toolkit, for the kernels that {} compiles at first "
                    "use; see `nvcc`",
                    compiling[0]));
  for (const Limit& limit : row.limits) {
    const LockedPackage* holder = find_named(row.packages, limit.name);
    if (limit.wants_toolkit) continue;
    const std::string subject = limit.requirement ? limit.requirement->name : "torch";
    if (subject != package.name || holder == nullptr || !limit.is_on(*holder)) continue;
    if (limit.requirement && !limit.requirement->specifier.allows(lenient_version(package.version)))
      continue;
    const std::string wanted =
        limit.requirement ? limit.requirement->str() : "torch for CUDA " + limit.cuda;
    lines.push_back(fmt::format("The lock has `{}` for {} {}, since {}", wanted, limit.name,
                                limit.version, limit.reason));
  }
  return lines;
}

Result run_why(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  const RowView view = RowView::of(workspace, arguments.text("row"));
  const LockedPackage& package =
      view.require(normalize_name(arguments.text("name")), workspace.project);
  view.require_edges(session.reporter);
  session.reporter.info(fmt::format("In the row {}, with what needs it below each", view.row.name));

  const auto label_of = [&](const std::string& name) {
    const std::string reasons = join(listed_under(view.reasons, name), "; ");
    return fmt::format("{} {}{}", name, view.require(name, workspace.project).version,
                       reasons.empty() ? "" : ": " + reasons);
  };
  const auto dependents_of = [&](const std::string& name) {
    return listed_under(view.dependents, name);
  };
  const Strings limits = limits_on(package, view.row);
  std::string text = TreeDrawing{label_of, dependents_of}.draw({package.name});
  for (const std::string& line : limits) text += line + "\n";
  return {.json = {{"row", view.row.name},
                   {"name", package.name},
                   {"version", package.version},
                   {"reasons", listed_under(view.reasons, package.name)},
                   {"needed_by", dependents_of(package.name)},
                   {"limits", limits},
                   {"paths", view.paths_to(package.name)}},
          .text = text,
          .is_verbatim = true};
}

}  // namespace

CommandSpec why_command() {
  return {"why",
          "Show what brings a package in",
          {{"name", Option::Kind::positional, "NAME", "The package", true},
           manifest_option(),
           row_option()},
          {"provision why numpy", "provision why triton --row hopper"},
          run_why};
}

}  // namespace provision
