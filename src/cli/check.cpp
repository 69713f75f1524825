#include "cli/options.h"
#include "workflow/checking.h"
#include "workflow/handover.h"

namespace provision {
namespace {

Result run_check(const Arguments& arguments, Session& session) {
  Workspace workspace(session, arguments.text("manifest"));
  const std::vector<LockedRow> rows =
      locked_rows(workspace, arguments.list("row"), !arguments.flag("locked"));
  Result result{{{"rows", Json::array()}}};
  for (const RowVerdict& verdict : check_rows(workspace, rows, arguments.names("skip-check"))) {
    Strings errors;
    Strings warnings;
    for (const Issue& issue : verdict.issues)
      add_unique(issue.certain ? errors : warnings,
                 fmt::format("{} {}", issue.package, issue.text));
    result.json["rows"].push_back({{"name", verdict.row},
                                   {"ok", errors.empty()},
                                   {"errors", errors},
                                   {"warnings", warnings}});
    result.text += fmt::format("{}: {}\n", verdict.row, errors.empty() ? "ok" : "cannot work");
    for (const std::string& error : errors) result.text += fmt::format("  error: {}\n", error);
    for (const std::string& warning : warnings)
      result.text += fmt::format("  warning: {}\n", warning);
    try {
      require_no_failure(verdict.issues, verdict.row);
    } catch (const Error& error) {
      if (!result.failure) result.failure = error;
    }
  }
  return result;
}

}  // namespace

CommandSpec check_command() {
  return {"check",
          "Check the binaries of every row; needs no GPU",
          {manifest_argument(), list("row", "ROW", "Only this row"),
           flag("locked", "Fail if a row is missing from the lock, or stale"), skip_check_option()},
          {"provision check", "provision check --row hopper"},
          run_check};
}

}  // namespace provision
