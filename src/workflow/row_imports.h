#pragma once

#include "workflow/apply_options.h"

namespace provision {

/// What the imports of a row have shown.
struct RowImports {
  Strings tried;
  Strings imported;
  Strings not_imported;
  Json findings = Json::array();
  RowVerdict verdict;

  /// The environment holds the plan's row, in a change that does not count yet. Where an import
  /// fails, this searches for versions that work. `checked` is the digest of the binary check,
  /// and `known` its findings.
  static RowImports of(const Applying& applying, const Attempt& attempt, const SyncPlan& plan,
                       const std::string& checked, const Json& known);
};

/// Empty if an apply with these options imports.
std::string why_no_imports(const ApplyOptions& options, const Project& project);

}  // namespace provision
