#pragma once

#include "spec/backend.h"
#include "util/error.h"
#include "util/paths.h"

namespace provision {

struct FailedBuild {
  std::string package;
  fs::path log;
  /// Left out of the paths that are shown.
  fs::path scratch;
  /// The module for want of which its backend has failed, if that is so.
  std::string missed_module;
  Backend cuda;

  /// The first real error, the log's end, and the edit that is likeliest to mend it.
  Error error() const;
};

}  // namespace provision
