#include "cli/options.h"

#include "cli/locate.h"
#include "sync/back_off.h"
#include "sync/preview.h"
#include "workflow/check.h"

namespace provision {
namespace {

void describe_verdict(const RowVerdict& verdict, const CheckPolicy& policy, bool verbose,
                      Result& result) {
  const auto is_refused = [&](const Finding& finding) {
    return policy.refuses(finding, verdict.row);
  };
  Strings errors = messages_of(verdict.findings, is_refused);
  for (const Obstacle& obstacle : verdict.obstacles) errors.push_back(obstacle.text);
  const Strings warnings = messages_of(verdict.findings, [&](const Finding& finding) {
    return !finding.is_note() && !is_refused(finding);
  });
  const Json findings = findings_json(verdict.findings);
  result.json["rows"].push_back({{"name", verdict.row.name},
                                 {"ok", errors.empty()},
                                 {"fits", verdict.obstacles.empty()},
                                 {"errors", errors},
                                 {"warnings", warnings},
                                 {"findings", findings},
                                 {"unread", verdict.unread}});
  for (Json finding : findings) {
    finding["row"] = verdict.row.name;
    result.json["findings"].push_back(finding);
  }

  const char* failing = verdict.obstacles.empty() ? "cannot work" : "is not for this host";
  result.text += fmt::format("{}: {}\n", verdict.row.name, errors.empty() ? "ok" : failing);
  for (const std::string& error : errors) result.text += fmt::format("  error: {}\n", error);
  for (const std::string& warning : warnings)
    result.text += fmt::format("  warning: {}\n", warning);
  if (verbose) {
    for (const std::string& note : messages_of(verdict.findings, &Finding::is_note))
      result.text += fmt::format("  note: {}\n", note);
  }
  if (!verdict.unread.empty())
    result.text += fmt::format("  {}\n", describe_unread(verdict.unread));
}

Result run_check(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  const FreshRows fresh =
      workspace.locker().fresh_rows(arguments.list("row"), stale_rows_from(arguments));
  fresh.mention_left_out(session.reporter);
  const CheckPolicy policy = policy_from(arguments).for_project(workspace.project);
  const std::vector<RowVerdict> verdicts = check_rows(workspace, fresh.chosen, policy);
  Result result{{{"rows", Json::array()}, {"findings", Json::array()}}};
  for (const RowVerdict& verdict : verdicts) {
    describe_verdict(verdict, policy, session.reporter.verbose(), result);
    if (!result.failure)
      result.failure = refusal_with_way_out(verdict.findings, verdict.row, policy);
  }

  // A row for other hardware is no fault while there is one for this.
  const auto fits = [](const RowVerdict& verdict) { return verdict.obstacles.empty(); };
  if (!verdicts.empty() && std::ranges::none_of(verdicts, fits)) {
    const Obstacle& first = verdicts[0].obstacles[0];
    result.failure = Error(
        Code::incompatible,
        fmt::format("no row fits that GPU and driver; in {}, {}", verdicts[0].row.name, first.text),
        first.fix);
  }
  return result;
}

}  // namespace

CommandSpec check_command() {
  return {
      "check",
      "Check the binaries of every row; needs no GPU",
      Options{manifest_argument(), list("row", "ROW", "Only this row"),
              flag("locked", "Fail if a row is missing from the lock, or stale")} +
          check_options(),
      {"provision check", "provision check --row hopper", "provision check --gpu t4 --driver 535"},
      run_check};
}

}  // namespace provision
