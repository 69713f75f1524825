#include "cli/doctor_report.h"

#include "check/policy.h"
#include "cli/output.h"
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
std::vector<Json> findings_to_tell(const Findings& findings, bool each) {
  std::vector<Json> told;
  std::map<Strings, size_t> places;
  for (const Json& finding : findings_json(findings, Advice::without_manifest)) {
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

}  // namespace

std::string findings_text(const Findings& findings, bool with_notes, bool each) {
  std::string text;
  for (const Json& finding : findings_to_tell(findings, each)) {
    const std::string severity = text_of(finding, "severity");
    if (severity == "note" && !with_notes) continue;
    const uint64_t more = number_of(finding, "more");
    text += fmt::format("{}: {}{}\n", severity, text_of(finding, "message"),
                        more == 0 ? "" : fmt::format(" (and {} more like it)", more));
    if (const std::string fix = text_of(finding, "fix"); !fix.empty())
      text += fmt::format("  fix: {}\n", fix);
  }
  return text;
}

std::string conclusion_text(const Examination& examination, bool with_notes,
                            const std::string& why_no_imports) {
  const Findings& findings = examination.findings;
  const Trials& trials = examination.trials;
  const size_t notes =
      findings_to_tell(those(findings, std::mem_fn(&Finding::is_note)), false).size();
  std::string text;
  if (std::ranges::all_of(findings, &Finding::is_note))
    text = "Nothing is wrong that can be seen\n";
  if (with_notes && !trials.tried.empty())
    text += fmt::format("ok: {}\n", join(trials.tried, ", "));
  if (notes > 0 && !with_notes)
    text += fmt::format("--verbose also shows {}\n", counted(notes, "note"));
  return text + describe_imports(trials.imported, trials.not_imported, why_no_imports);
}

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
          {"tried", examination.trials.tried},
          {"imported", examination.trials.imported}};
}

std::string facts_text(const Examination& examination) {
  return format_columns(facts_of(examination));
}

std::string examination_markdown(const Examination& examination, const std::string& repair,
                                 const std::string& why_no_imports) {
  std::vector<Strings> packages;
  for (const Distribution* distribution : in_effect(examination.installed))
    packages.push_back({distribution->name, distribution->version});
  const std::string text = fmt::format(
      "### provision doctor "
      "{}\n\n{}{}\n{}\n<details><summary>Packages</summary>\n\n{}\n</details>\n",
      program_version, repair.empty() ? "" : fenced(repair) + "\n", fenced(facts_text(examination)),
      fenced(findings_text(examination.findings, true, false) +
             conclusion_text(examination, true, why_no_imports)),
      fenced(format_columns(packages)));
  return without_home(without_secrets(text, examination.environment.variables));
}

}  // namespace provision
