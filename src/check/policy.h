#pragma once

// What becomes of findings: which of them stop an install, and how they are told.

#include "binary/finding_text.h"
#include "project/project.h"
#include "util/json.h"

namespace provision {

struct CheckPolicy {
  /// Packages that are taken on trust.
  Strings skipped;
  /// The packages that the manifest requires by name.
  Strings required;
  /// Its requirements files were not read, so any package that links torch may be one of those.
  bool required_unknown = false;
  /// Whatever is broken is refused.
  bool strict = false;
  /// The row's `nvcc`.
  Nvcc nvcc = Nvcc::automatic;

  /// Adds what the manifest says to the command line's options.
  CheckPolicy for_project(const Project& project) const;

  bool refuses(const Finding& finding, const LockedRow& row) const;
  /// The incompatible error for the findings that it refuses, with all of them for JSON.
  std::optional<Error> refusal(const Findings& findings, const LockedRow& row) const;
};

Json findings_json(const Findings& findings, Advice advice = Advice::with_manifest);

/// The different messages of the findings that `wanted` picks, in order.
Strings messages_of(const Findings& findings, const std::function<bool(const Finding&)>& wanted);

/// One warning for each package that has more than notes. `--verbose` shows every finding.
void warn_of(const Findings& findings, Reporter& reporter);

}  // namespace provision
