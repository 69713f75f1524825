#pragma once

// How to report the sources of a file that failed.

#include "spec/url.h"
#include "util/error.h"
#include "util/reporter.h"

namespace provision {

struct Failure {
  Url source;
  Error error;
};
using Failures = std::vector<Failure>;

/// For when a later source had the file.
void warn_of(const Failures& failures, Reporter& reporter);
/// For when none had it. Wrong bytes lead, else the last source; the others are listed.
Error summary_of(const Failures& failures, const std::string& package);

}  // namespace provision
