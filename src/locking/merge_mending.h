#pragma once

#include "project/project.h"

namespace provision {

/// Resolves the conflicts that a merge has left in a local manifest and in its own pyproject.toml,
/// where both sides' changes can stand. Otherwise it throws a usage error, and the file stays.
void mend_conflicted_lists(const Location& location, Reporter& reporter);

/// For a lock that is both sides of a conflict. git has left out, with no mark, what one side no
/// longer needed, and the other side's new packages may need it.
void restore_dropped_packages(Project& project);

}  // namespace provision
