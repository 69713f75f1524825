#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "cli/doctor_report.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/searching.h"
#include "util/encoding.h"
#include "workflow/doctor.h"

namespace provision {
namespace {

std::string describe_plan(const Repair& repair) {
  return fmt::format("The repair:\n{}\n", indent(join(repair.steps, "\n")));
}

/// The question goes to stderr even under `--quiet`, since it waits for an answer.
bool user_agrees(const Repair& repair) {
  std::fputs(printable(describe_plan(repair) + "Carry it out? [y/N] ").c_str(), stderr);
  std::string answer;
  std::getline(std::cin, answer);
  if (isatty(STDIN_FILENO) == 0) std::fputs("\n", stderr);
  return includes(Strings{"y", "yes"}, lower(trim(answer)));
}

std::string describe_outcome(const Fixed& fixed, const Environment& environment) {
  std::string text;
  for (const std::string& line : fixed.repair.unsolved)
    text += fmt::format("Not mended: {}\n", line);
  if (fixed.repair.steps.empty())
    return text.empty() ? "No change of packages mends anything here\n\n"
                        : text + "Nothing was changed\n\n";
  if (!fixed.done)
    return text + "Nothing was changed; --yes carries out the repair without asking\n\n";
  const std::string where =
      environment.kind == Environment::Kind::system
          ? "--system --python " + shell_quote(environment.executable.string())
          : "--env " + shell_quote(environment.prefix.string());
  return fmt::format("{}{}It is done; `provision rollback {}` undoes it\n\n",
                     describe_plan(fixed.repair), text, where);
}

Result run_doctor(const Arguments& arguments, Session& session) {
  const auto depth =
      arguments.flag("import") ? Examination::Depth::import : Examination::Depth::read;
  const Strings skipped = arguments.names("skip-check");
  // --manifest only names indexes and sources here, so it does not choose the environment.
  const Location nearest = manifest_from({}, session.reporter);
  std::optional<Destination> destination;
  if (arguments.flag("fix")) destination.emplace(session, Examination::subject(session, nearest));
  Examination examination = Examination::of(session, nearest, depth, skipped);
  Result result;
  std::string repair;
  if (destination && !std::ranges::all_of(examination.findings, &Finding::is_note)) {
    const auto agrees = [&](const Repair& repair) {
      return arguments.flag("yes") || user_agrees(repair);
    };
    const auto named = arguments.flag("manifest")
                           ? std::optional(Location::of(arguments.text("manifest")))
                           : std::nullopt;
    const Fixed fixed = fix(session, *destination, examination,
                            {.break_system_packages = arguments.flag("break-system-packages"),
                             .finder = finder_options_from(arguments, Refresh::manifests_own),
                             .manifest = named,
                             .nearest_manifest = nearest,
                             .agrees = agrees});
    result.json["fix"] = {
        {"plan", fixed.repair.steps}, {"unsolved", fixed.repair.unsolved}, {"done", fixed.done}};
    repair = describe_outcome(fixed, examination.environment);
    if (fixed.done) examination = Examination::of(session, nearest, depth, skipped);
  }

  result.json.update(examination_json(examination));
  result.is_verbatim = arguments.flag("markdown");
  result.text = arguments.flag("markdown")
                    ? examination_markdown(examination, repair)
                    : repair + examination_text(examination, session.reporter.verbose());
  Strings broken;
  for (const Finding& finding : examination.findings) {
    if (finding.is_broken()) add_unique(broken, finding.package);
  }
  if (!broken.empty()) {
    result.failure =
        Error(Code::incompatible, fmt::format("{} cannot work", join_some(broken, 6)),
              arguments.flag("fix") ? "follow the fixes above"
                                    : "follow the fixes above; `provision doctor --fix` makes "
                                      "those that are a change of packages");
  }
  return result;
}

}  // namespace

CommandSpec doctor_command() {
  return {
      "doctor",
      "Find what is broken in any environment",
      Options{flag("import", "Also load the packages, and on a GPU their kernels"),
              flag("markdown", "Print a report to paste into a bug tracker"),
              flag("fix", "Mend what a change of packages can, after asking"),
              flag("yes", "Do not ask"), list("skip-check", "NAME", "Say nothing of this package"),
              flag("break-system-packages", "Let --fix change an externally managed Python"),
              value("manifest", "MANIFEST",
                    "For --fix, the manifest whose indexes and sources count (wheels.toml)")} +
          source_options(),
      {"provision doctor", "provision doctor --env /opt/conda --import", "provision doctor --fix"},
      run_doctor};
}

}  // namespace provision
