#include "workflow/audit.h"
#include "cli/locate.h"
#include "cli/options.h"

namespace provision {
namespace {

std::string describe_vulnerabilities(const std::vector<Vulnerability>& all) {
  std::string text;
  std::string last;
  for (const Vulnerability& each : all) {
    const std::string release = fmt::format("{} {}", each.package, each.version);
    if (release != std::exchange(last, release)) text += release + "\n";
    Strings remarks =
        those(each.aliases, [](const std::string& id) { return id.starts_with("CVE-"); });
    if (each.id.starts_with("MAL-")) remarks.emplace_back("malware");
    if (!each.fixed.empty()) remarks.push_back("fixed in " + each.fixed);
    text +=
        fmt::format("  {}{}\n    {}\n", each.id,
                    remarks.empty() ? "" : fmt::format(" ({})", join(remarks, ", ")), each.summary);
  }
  return text.empty() ? "" : text + "\n";
}

std::string describe_unchecked(const std::vector<Audited::Unchecked>& all) {
  std::map<std::string, Strings> by_reason;
  for (const Audited::Unchecked& each : all) add_unique(by_reason[each.reason], each.package);
  std::string text;
  for (const auto& [reason, names] : by_reason)
    text += fmt::format("Not checked, since {}:\n  {}\n", reason, join(names, ", "));
  return text.empty() ? "" : text + "\n";
}

std::optional<Error> failure_of(const Audited& audited) {
  if (!audited.vulnerabilities.empty()) {
    Strings names = each_of(audited.vulnerabilities, &Vulnerability::package);
    sort_unique(names);
    return Error(
        Code::vulnerable,
        fmt::format("the audit has {}, in {}", counted(audited.vulnerabilities.size(), "finding"),
                    join_some(names, 6)),
        fmt::format("move on with `provision upgrade {}`, or accept one with --ignore ID",
                    join(names, " ")));
  }
  if (audited.index_failure) return audited.index_failure->within("the audit is not complete");
  if (audited.checked > 0 || audited.unchecked.empty()) return std::nullopt;
  return Error(Code::usage, "no package was checked, since none is known to be public",
               "name those that may be sent to OSV with --public NAME, or all with --public '*'");
}

Result run_audit(const Arguments& arguments, Session& session) {
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  const Url service =
      Url::of(arguments.flag("osv-url") ? arguments.text("osv-url") : usual_osv_url);
  if (!service.is_http())
    throw Error(Code::usage, "--osv-url must be an https or http address",
                fmt::format("write it like {}", usual_osv_url));
  const Audited audited =
      audit(workspace, {arguments.text("row"), service, arguments.names("public"),
                        words(join(arguments.list("ignore"), ","), ", ")});
  Result result{.json = {{"vulnerabilities", Json::array()},
                         {"unchecked", Json::array()},
                         {"checked", audited.checked},
                         {"ignored", audited.ignored}},
                .text = describe_vulnerabilities(audited.vulnerabilities) +
                        describe_unchecked(audited.unchecked),
                .failure = failure_of(audited)};
  for (const Vulnerability& each : audited.vulnerabilities)
    result.json["vulnerabilities"].push_back({{"package", each.package},
                                              {"version", each.version},
                                              {"id", each.id},
                                              {"aliases", each.aliases},
                                              {"fixed", text_or_null(each.fixed)},
                                              {"summary", each.summary}});
  for (const Audited::Unchecked& each : audited.unchecked)
    result.json["unchecked"].push_back({{"package", each.package},
                                        {"version", text_or_null(each.version)},
                                        {"reason", each.reason}});
  if (result.failure) return result;
  result.text += fmt::format(
      "Nothing is known against the {} checked{}\n", counted(audited.checked, "release"),
      audited.ignored == 0 ? "" : fmt::format(", apart from {} ignored", audited.ignored));
  return result;
}

}  // namespace

CommandSpec audit_command() {
  return {
      "audit",
      "Look the locked packages up for vulnerabilities and malware",
      {manifest_argument(), row_option(), value("osv-url", "URL", "A mirror of OSV's API"),
       without_variable(list("public", "NAME", "Send this name too, or glob, wherever it is from")),
       list("ignore", "ID", "Do not count this finding")},
      {"provision audit", "provision audit --public flash-attn --json"},
      run_audit};
}

}  // namespace provision
