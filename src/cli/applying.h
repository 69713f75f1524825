#pragma once

// Applying a manifest: by `apply`, and after a command that has changed it.

#include "cli/command.h"
#include "workflow/apply.h"

namespace provision {

/// The options of `apply` that say how to install, whichever row it is.
Options options_of_installing();
ApplyOptions apply_options_from(const Arguments& arguments);

Result apply_and_report(Session& session, const Location& location, const ApplyOptions& options);

/// `--apply`, and what it takes.
Options options_to_apply_afterwards();
/// `edited` as it is, or with `--apply` followed by what that did.
Result apply_afterwards(Result edited, const Arguments& arguments, Session& session,
                        const Location& location);

}  // namespace provision
