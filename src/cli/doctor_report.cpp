#include "cli/doctor_report.h"

#include "check/policy.h"
#include "doctor/package_checks.h"
#include "net/secrets.h"
#include "util/config.h"

namespace provision {
namespace {

std::vector<Strings> facts_of(const Examination& examination) {
  const Environment& environment = examination.environment;
  const Python& python = environment.python;
  const Host& host = examination.host;
  return {{"environment", fmt::format("{} ({})", environment.prefix.string(),
                                      counted(in_effect(examination.installed).size(), "package"))},
          {"Python", python.full_version.empty() ? python.version.str() : python.full_version},
          {"torch", host.torch ? host.torch->version : "none"},
          {"host", fmt::format("{}, {}{}", host.describe(), host.platform,
                               host.glibc.empty() ? "" : ", glibc " + host.glibc)}};
}

/// A block whose fence is longer than any run of backticks in it, so that its text stays text.
std::string fenced(const std::string& text) {
  std::string fence = "```";
  while (has(text, fence)) fence += '`';
  return fmt::format("{0}text\n{1}\n{0}\n", fence, trim(text));
}

/// The home folder's name is usually the user's.
std::string without_home(std::string text) {
  for (const std::string home : {absolute_path(home_folder()), real_path(home_folder())}) {
    for (size_t at = 0; home != "/" && (at = text.find(home, at)) != std::string::npos; ++at) {
      const char next = text[at + home.size()];
      if (!is_alnum(next) && next != '-' && next != '_') text.replace(at, home.size(), "~");
    }
  }
  return text;
}

/// Findings that differ only in their files are told as one, unless `each` is set.
std::vector<Json> findings_to_tell(const Examination& examination, bool each) {
  std::vector<Json> told;
  std::map<Strings, size_t> places;
  for (const Json& finding : findings_json(examination.findings, Advice::without_manifest)) {
    const Strings likeness{text_of(finding, "package"), text_of(finding, "kind"),
                           text_of(finding, each ? "message" : "fix")};
    const auto [place, fresh] = places.try_emplace(likeness, told.size());
    if (fresh) {
      told.push_back(finding);
    } else {
      told[place->second]["more"] = number_of(told[place->second], "more") + 1;
    }
  }
  return told;
}

std::string describe_findings(const Examination& examination, bool with_notes, bool each) {
  std::string text;
  size_t notes = 0;
  for (const Json& finding : findings_to_tell(examination, each)) {
    const std::string severity = text_of(finding, "severity");
    if (severity == "note" && !with_notes) {
      ++notes;
      continue;
    }
    const uint64_t more = number_of(finding, "more");
    text += fmt::format("{}: {}{}\n", severity, text_of(finding, "message"),
                        more == 0 ? "" : fmt::format(" (and {} more like it)", more));
    if (const std::string fix = text_of(finding, "fix"); !fix.empty())
      text += fmt::format("  fix: {}\n", fix);
  }
  if (text.empty()) text = "Nothing is wrong that can be seen\n";
  if (!examination.tried.empty())
    text += fmt::format("ok: {}\n", join_some(examination.tried, with_notes ? SIZE_MAX : 8));
  if (notes > 0) text += fmt::format("--verbose also shows {}\n", counted(notes, "note"));
  return text;
}

}  // namespace

Json examination_json(const Examination& examination) {
  Json packages = Json::object();
  for (const Distribution* distribution : in_effect(examination.installed))
    packages[distribution->name] = distribution->version;
  return {{"env", examination.environment.prefix.string()},
          {"python", examination.environment.executable.string()},
          {"host", examination.host.to_json()},
          {"packages", packages},
          {"ok", std::ranges::none_of(examination.findings, &Finding::is_broken)},
          {"findings", findings_json(examination.findings, Advice::without_manifest)},
          {"tried", examination.tried}};
}

std::string examination_text(const Examination& examination, bool with_notes) {
  return format_columns(facts_of(examination)) + "\n" +
         describe_findings(examination, with_notes, with_notes);
}

std::string examination_markdown(const Examination& examination, const std::string& repair) {
  std::vector<Strings> packages;
  for (const Distribution* distribution : in_effect(examination.installed))
    packages.push_back({distribution->name, distribution->version});
  const std::string text = fmt::format(
      "### provision doctor "
      "{}\n\n{}{}\n{}\n<details><summary>Packages</summary>\n\n{}\n</details>\n",
      program_version, repair.empty() ? "" : fenced(repair) + "\n",
      fenced(format_columns(facts_of(examination))),
      fenced(describe_findings(examination, true, false)), fenced(format_columns(packages)));
  return without_home(without_secrets(text, examination.environment.variables));
}

}  // namespace provision
