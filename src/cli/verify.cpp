#include "cli/options.h"

#include "cli/locate.h"
#include "workflow/verify.h"

namespace provision {
namespace {

/// With none at hand, as after a bootstrap from an address, the environment names its own.
Location manifest_to_verify(const Arguments& arguments, Session& session) {
  Location nearest = manifest_from(arguments, session.reporter);
  if (arguments.flag("manifest") || path_exists(nearest.path())) return nearest;
  const Destination destination(session, nearest, Destination::Access::look);
  const auto& environment = destination.environment();
  return environment ? applied_manifest(*environment, nearest) : nearest;
}

Result run_verify(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_to_verify(arguments, session));
  const Verified verified =
      verify(workspace, {arguments.text("row"), arguments.flag("repair"), arguments.flag("import"),
                         install_options_from(arguments)});
  Result result{{{"row", verified.row},
                 {"differences", Json::array()},
                 {"repaired", verified.repaired},
                 {"tried", verified.tried},
                 {"findings", verified.findings}}};
  Strings shown;
  for (const Difference& difference : verified.differences) {
    result.json["differences"].push_back({{"package", difference.package},
                                          {"path", text_or_null(difference.path)},
                                          {"kind", difference.describe()}});
    shown.push_back(fmt::format("{}: {}{}{}", difference.package, difference.path,
                                difference.path.empty() ? "" : " is ", difference.describe()));
  }
  if (!shown.empty() && !verified.repaired) {
    result.failure =
        Error(Code::stale,
              fmt::format("the environment differs from the lock\n\n{}", indent(join(shown, "\n"))),
              "mend it with `provision verify --repair`");
    return result;
  }
  for (const std::string& line : shown) result.text += fmt::format("repaired {}\n", line);
  for (const std::string& line : verified.tried) result.text += fmt::format("ok: {}\n", line);
  result.text += fmt::format("The environment matches {} ({})\n", verified.row,
                             counted(verified.packages, "package"));
  Strings broken;
  for (const Json& finding : verified.findings) {
    if (text_of(finding, "severity") == "broken") add_unique(broken, text_of(finding, "package"));
  }
  if (!broken.empty())
    result.text +=
        fmt::format("{} cannot work; `provision doctor` says why\n", join_some(broken, 6));
  result.is_summary = true;
  return result;
}

}  // namespace

CommandSpec verify_command() {
  return {
      "verify",
      "Hash every installed file against the lock",
      Options{manifest_argument(), row_option(), flag("repair", "Mend what differs"),
              flag("import",
                   "Also load torch, the pins and the requirements, and on a GPU their kernels"),
              import_timeout_option()} +
          install_options(),
      {"provision verify", "provision verify --repair --import"},
      run_verify};
}

}  // namespace provision
