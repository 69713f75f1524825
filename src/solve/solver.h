#pragma once

// uv solves the versions, and nothing else. It is pointed at an index on loopback where every
// version that provision offers is one metadata-only wheel. So uv never sees a credential or a
// real index, never builds or downloads, and cannot take a name from the wrong index.

#include "solve/uv.h"
#include "util/either.h"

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
  Runtime runtime;
  /// What the explanation of a conflict calls the source of `requirements`.
  std::string manifest_name;
  /// Older versions to take where those of `preferences` do not fit.
  std::map<std::string, std::string> second_choices;
};

/// The requirements conflict.
struct Unsolvable {
  /// The solver's chain of reasons, in prose.
  std::string explanation;

  /// Only for choosing the notes that are shown beside those reasons.
  bool mentions(const std::string& package) const {
    return includes(words(explanation, " \n=<>~!,[("), package);
  }
};

using Versions = std::map<std::string, Version>;

/// It rethrows whatever the universe threw, if that kept it from an answer.
using Solver = std::function<Either<Versions, Unsolvable>(const Problem&, const Universe&)>;

/// `interpreter` is any Python, since uv will not start without one.
Either<Versions, Unsolvable> solve_with_uv(const Problem& problem, const Universe& universe, Uv& uv,
                                           const fs::path& interpreter, Cache& cache);

}  // namespace provision
