#include "cli/options.h"

#include "cli/locate.h"
#include "workflow/check.h"

namespace provision {
namespace {

void describe_verdict(const LockedRow& row, const RowVerdict& verdict, const CheckPolicy& policy,
                      bool verbose, Result& result) {
  const auto is_refused = [&](const Finding& finding) { return policy.refuses(finding, row); };
  Strings errors = messages_of(verdict.findings, is_refused);
  for (const Mismatch& mismatch : verdict.mismatches) errors.push_back(mismatch.describe());
  const Strings warnings = messages_of(verdict.findings, [&](const Finding& finding) {
    return !finding.is_note() && !is_refused(finding);
  });
  const Json findings = findings_json(verdict.findings);
  result.json["rows"].push_back({{"name", row.name},
                                 {"ok", errors.empty()},
                                 {"fits", verdict.mismatches.empty()},
                                 {"errors", errors},
                                 {"warnings", warnings},
                                 {"findings", findings},
                                 {"unread", verdict.unread}});
  for (Json finding : findings) {
    finding["row"] = row.name;
    result.json["findings"].push_back(finding);
  }

  const char* failing = verdict.mismatches.empty() ? "cannot work" : "is not for this host";
  result.text += fmt::format("{}: {}\n", row.name, errors.empty() ? "ok" : failing);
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
  Result result{{{"rows", Json::array()}, {"findings", Json::array()}}};
  Mismatches first_of_each;
  for (const LockedRow& row : fresh.chosen) {
    const RowVerdict verdict = check_row(workspace, row, policy);
    describe_verdict(row, verdict, policy, session.reporter.verbose(), result);
    if (!result.failure) result.failure = verdict.refusal_with_way_out();
    if (!verdict.mismatches.empty()) first_of_each.push_back(verdict.mismatches[0]);
  }

  // A row for other hardware is no fault while there is one for this.
  if (!fresh.chosen.empty() && first_of_each.size() == fresh.chosen.size()) {
    result.failure = Conflict(fmt::format("no row fits that GPU and driver; in {}, {}",
                                          fresh.chosen[0].name, first_of_each[0].describe()),
                              first_of_each[0].fix());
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
