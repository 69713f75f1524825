#include <unistd.h>

#include <cstdio>
#include <iostream>

#include "binary/finding_text.h"
#include "cli/doctor_report.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/searching.h"
#include "install/crash_proof.h"
#include "util/encoding.h"
#include "workflow/apply.h"
#include "workflow/doctor.h"

namespace provision {
namespace {

using Depth = Examination::Depth;

std::string describe_plan(const Repair& repair) {
  std::string steps;
  for (const Repair::Step& step : repair.steps)
    steps += fmt::format("  {}\n      because {}\n", step.text, before(step.reason, "\n"));
  return "\nThe repair:\n" + steps;
}

/// The question goes to stderr even under `--quiet`, since it waits for an answer.
bool user_agrees(const std::string& plan) {
  std::fputs(printable(plan + "Carry it out? [y/N] ").c_str(), stderr);
  std::string answer;
  std::getline(std::cin, answer);
  if (isatty(STDIN_FILENO) == 0) std::fputs("\n", stderr);
  return includes(Strings{"y", "yes"}, lower(trim(answer)));
}

/// `examination` is from after the repair.
std::string describe_outcome(const Fixed& fixed, const Examination& examination) {
  std::string text = "\n";
  for (const std::string& line : fixed.repair.unsolved)
    text += fmt::format("Not mended: {}\n", line);
  if (fixed.repair.steps.empty())
    return text + (fixed.repair.unsolved.empty() ? "No change of packages mends anything here\n"
                                                 : "Nothing was changed\n");
  if (!fixed.done)
    return text + "Nothing was changed; --yes carries out the repair without asking\n";
  const Environment& environment = examination.environment;
  const std::string where =
      environment.kind == Environment::Kind::system
          ? "--system --python " + shell_quote(environment.executable.string())
          : "--env " + shell_quote(environment.prefix.string());
  const bool is_sound = std::ranges::none_of(examination.findings, &Finding::is_broken);
  return fmt::format("{}{}; `provision rollback {}` undoes it\n", text,
                     is_sound ? "It is done" : "The repair has been made, and is not enough",
                     where);
}

/// One run of the command. Its text goes out as it arises, since imports and repairs take long.
class Doctor {
 public:
  Doctor(const Arguments& arguments, Session& session)
      : arguments_(arguments),
        session_(session),
        skipped_(arguments.names("skip-check")),
        // --manifest only names indexes and sources here, so it does not choose the environment.
        options_{.break_system_packages = arguments.flag("break-system-packages"),
                 .finder = finder_options_from(arguments, Refresh::manifests_own),
                 .nearest_manifest = manifest_from({}, session.reporter)} {
    arguments.exclusive("import", "no-import");
    if (arguments.flag("manifest")) options_.manifest = Location::of(arguments.text("manifest"));
  }

  Result run() {
    const Environment subject = Examination::subject(session_, options_.nearest_manifest);
    std::optional<Destination> destination;
    if (arguments_.flag("fix")) {
      mend_after_crash(session_, options_.nearest_manifest, destination.emplace(session_, subject));
    } else if (awaits_proof(subject)) {
      Destination(session_, subject).require_no_losses(Code::incompatible);
    }
    choose_depth(subject);
    Examination examination = read();
    tell(facts_text(examination) + "\n" + describe(examination.findings));
    const Strings told = each_of(examination.findings, message_of);
    examination.run_packages(session_, depth_, skipped_);
    tell(describe(those(examination.findings, [&](const Finding& finding) {
      return !includes(told, message_of(finding));
    })));

    Result result;
    std::string repair;
    if (destination && !std::ranges::all_of(examination.findings, &Finding::is_note))
      repair = mend(*destination, examination, result.json["fix"]);
    if (!examination.python_works && why_no_imports_.empty()) why_no_imports_ = "its Python";
    result.json.update(examination_json(examination));
    result.is_verbatim = arguments_.flag("markdown");
    result.text = arguments_.flag("markdown")
                      ? examination_markdown(examination, repair, why_no_imports_)
                      : conclusion_text(examination, session_.reporter.verbose(), why_no_imports_);
    result.failure = failure_of(examination);
    return result;
  }

 private:
  void choose_depth(const Environment& subject) {
    terms_ = import_terms_for(session_, subject, options_);
    if (arguments_.flag("import")) {
      depth_ = Depth::libraries;
    } else if (arguments_.flag("no-import")) {
      why_no_imports_ = "--no-import";
    } else if (!terms_.are_allowed) {
      why_no_imports_ = "`import = false`";
    }
    if (!why_no_imports_.empty()) depth_ = Depth::read;
  }

  Examination read() const {
    Examination examination =
        Examination::of(session_, options_.nearest_manifest, depth_, skipped_);
    examination.take_terms(terms_);
    return examination;
  }

  bool tells() const { return !arguments_.flag("json") && !arguments_.flag("markdown"); }

  void tell(const std::string& text) const {
    if (tells()) print(for_stdout(text, false));
  }

  std::string describe(const Findings& findings) const {
    return findings_text(findings, session_.reporter.verbose(), session_.reporter.verbose());
  }

  /// Examines the environment again if it changes it. Returns what a report says of the repair.
  std::string mend(Destination& destination, Examination& examination, Json& json) {
    options_.agrees = [&](const Repair& repair) {
      if (!arguments_.flag("yes")) return user_agrees(describe_plan(repair));
      tell(describe_plan(repair));
      return true;
    };
    const Fixed fixed = fix(session_, destination, examination, options_);
    json = {{"plan", each_of(fixed.repair.steps, &Repair::Step::text)},
            {"reasons", each_of(fixed.repair.steps, &Repair::Step::reason)},
            {"unsolved", fixed.repair.unsolved},
            {"done", fixed.done}};
    if (fixed.done) {
      examination = read();
      examination.run_packages(session_, depth_, skipped_);
    }
    const std::string outcome = describe_outcome(fixed, examination);
    const std::string left = fixed.done ? describe(examination.findings) : "";
    tell(outcome + (left.empty() ? "" : "\nThis is left:\n" + left));
    return (fixed.done ? describe_plan(fixed.repair) : "") + outcome;
  }

  std::optional<Error> failure_of(const Examination& examination) const {
    Strings broken;
    for (const Finding& finding : examination.findings) {
      if (finding.is_broken()) add_unique(broken, finding.package);
    }
    if (broken.empty()) return std::nullopt;
    return Error(Code::incompatible, fmt::format("{} cannot work", join_some(broken, 6)),
                 arguments_.flag("fix") ? "follow the fixes above"
                                        : "follow the fixes above; `provision doctor --fix` makes "
                                          "those that are a change of packages");
  }

  const Arguments& arguments_;
  Session& session_;
  Strings skipped_;
  FixOptions options_;
  ImportTerms terms_;
  Depth depth_ = Depth::import;
  std::string why_no_imports_;
};

Result run_doctor(const Arguments& arguments, Session& session) {
  return Doctor(arguments, session).run();
}

}  // namespace

CommandSpec doctor_command() {
  return {
      "doctor",
      "Find what is broken in any environment",
      Options{flag("import",
                   "After the imports, also load inner libraries, and on a GPU their kernels"),
              flag("no-import", "Only read the packages, and run nothing of theirs"),
              import_timeout_option(),
              flag("markdown", "Print a report to paste into a bug tracker"),
              flag("fix", "Mend what a change of packages can, after asking"),
              flag("yes", "Do not ask"), allow_pth_option(),
              list("skip-check", "NAME", "Say nothing of this package"),
              flag("break-system-packages", "Let --fix change an externally managed Python"),
              value("manifest", "MANIFEST",
                    "For --fix, the manifest whose indexes and sources count (wheels.toml)")} +
          source_options(),
      {"provision doctor", "provision doctor --env /opt/conda --import", "provision doctor --fix"},
      run_doctor};
}

}  // namespace provision
