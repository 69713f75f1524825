#pragma once

#include "binary/finding.h"
#include "util/error.h"

namespace provision {

/// A stable word, such as "missing-symbol".
std::string kind_of(const Finding& finding);
/// A sentence that starts with the package's name.
std::string message_of(const Finding& finding);
enum class Advice { with_manifest, without_manifest };
/// What the user can do about it; empty if nothing needs doing.
std::string fix_of(const Finding& finding, Advice advice = Advice::with_manifest);
/// For the lock: one line that has nothing of this machine in it.
std::string reason_for_limit(const Finding& finding);
const char* severity_of(const Finding& finding);

/// The same cause and fix, for a build that has not started.
Conflict refusal_to_compile(const std::string& package, const cause::CannotCompile& cause);

}  // namespace provision
