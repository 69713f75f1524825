#include "workflow/explain.h"
#include "check/row_verdict.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "rows/rows.h"

namespace provision {
namespace {

Result run_explain(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  const Manifest& manifest = workspace.project.manifest;
  const Explanation explanation = explain(workspace, arguments.text("row"), policy_from(arguments));
  const RowSelector& selector = explanation.selector;
  Result result{{{"host", selector.host.to_json()},
                 {"rows", Json::array()},
                 {"row", nullptr},
                 {"nearest", nullptr},
                 {"unread", explanation.unread}},
                fmt::format("Host: {}\n\n", selector.host.describe())};
  const std::string& chosen = explanation.chosen;
  std::string verdict;
  if (!explanation.stop) {
    verdict = fmt::format("`provision apply` would use {}\n", chosen);
    if (!explanation.unread.empty()) verdict += describe_unread(explanation.unread) + "\n";
    if (!explanation.locked)
      verdict += "It is not locked yet, so none of its binaries has been read\n";
    result.json["row"] = chosen;
  } else {
    const Error& error = *explanation.stop;
    if (error.is_conflict() || arguments.flag("row"))
      result.failure = Error(error.code(), error.headline(), error.hint());
    const Candidate* nearest = nearest_miss(selector.candidates, selector.host);
    if (result.failure && nearest != nullptr) result.json["nearest"] = nearest->row.name;
    verdict =
        result.failure
            ? fmt::format("The nearest miss is {}\n", text_of(result.json, "nearest"))
            : fmt::format("`provision apply` would stop: {}; {}\n", error.what(), error.hint());
  }
  std::vector<Row> rows;
  for (const Candidate& candidate : selector.candidates) {
    const Row& row = rows.emplace_back(candidate.row);
    const Mismatches& found = explanation.mismatches.at(row.name);
    Json entry{{"name", row.name},         {"key", candidate.key().str()},
               {"fits", found.empty()},    {"locked", candidate.locked != nullptr},
               {"reasons", Json::array()}, {"builds", Json::object()}};
    result.text += fmt::format("{}: {}\n", row.name, found.empty() ? "fits" : "does not fit");
    for (const Mismatch& mismatch : found) {
      entry["reasons"].push_back({{"field", mismatch.topic_name()},
                                  {"message", mismatch.describe()},
                                  {"hint", mismatch.fix()}});
      result.text += fmt::format("  {}: {}\n    fix: {}\n", mismatch.topic_name(),
                                 mismatch.describe(), mismatch.fix());
    }
    for (const Pin& pin : row.pins) {
      entry["builds"][pin.name] = {{"key", pin.key.str()}, {"sha256", pin.sha256}};
      if (row.name == chosen) result.text += fmt::format("  {} {}\n", pin.name, pin.key.str());
    }
    if (found.empty() && !includes(selector.host.pythons, row.key.python))
      result.text += fmt::format("  Python {} would be downloaded\n", row.key.python.str());
    result.json["rows"].push_back(entry);
  }
  // A bundle holds only some rows on purpose.
  if (!workspace.project.is_sealed_bundle()) {
    for (const std::string& warning : unused_pins(manifest, rows)) session.reporter.warn(warning);
  }
  result.text += "\n" + verdict;
  return result;
}

}  // namespace

CommandSpec explain_command() {
  return {"explain",
          "Say why each row does or does not fit this host",
          Options{manifest_argument(), row_option()} + check_options(),
          {"provision explain", "provision explain --gpu b200 --driver 580.65"},
          run_explain};
}

}  // namespace provision
