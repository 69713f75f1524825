#pragma once

// uv solves the versions, and nothing else. It is pointed at an index on loopback where every
// version that provision offers is one metadata-only wheel. So uv never sees a credential or a
// real index, never builds or downloads, and cannot take a name from the wrong index.

#include "resolve/uv.h"

namespace provision {

struct Offer {
  Version version;
  bool yanked = false;
};

/// The packages that uv may choose from. Called from several threads.
struct Universe {
  std::function<std::vector<Offer>(const std::string& name)> offers;
  std::function<Metadata(const std::string& name, const Version& version)> metadata;
};

struct Problem {
  Requirements requirements;
  Requirements constraints;
  /// Versions to keep where they still fit.
  std::map<std::string, std::string> preferences;
  Target target;
  /// Any Python: uv will not start without one.
  fs::path interpreter;
};

/// Throws an incompatible error with uv's explanation if there is no solution, and rethrows
/// whatever the universe threw if that was the cause.
std::map<std::string, Version> solve(const Problem& problem, const Universe& universe, Uv& uv,
                                     Cache& cache);

}  // namespace provision
