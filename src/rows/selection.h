#pragma once

#include "rows/host_fit.h"
#include "util/either.h"

namespace provision {

/// The rows that fit, in the order in which they are taken.
std::vector<Candidate> best_first(const std::vector<Candidate>& candidates, const Host& host,
                                  const FitTerms& terms);

/// The same, or a conflict that explains each row if none fits. Of named rows, only the best.
/// Throws a usage error if the host leaves the choice open.
OrConflict<std::vector<Candidate>> fitting_rows(const std::vector<Candidate>& candidates,
                                                const Host& host, const FitTerms& terms,
                                                const std::string& manifest);

/// The rows that `--row` names: by name, or else by the parts of a key. Throws if there are none.
std::vector<Candidate> rows_named(const std::vector<Candidate>& candidates,
                                  const std::string& name);

/// The error for a `--row` that had to name just one.
Error names_several_rows(const std::string& name, size_t count, const std::string& example);

/// The row with the fewest mismatches.
const Candidate* nearest_miss(const std::vector<Candidate>& candidates, const Host& host);

/// Set if what locking has shown of a row rules it out after all.
std::optional<Error> conflict_after_locking(const Candidate& candidate, const Host& host,
                                            const FitTerms& terms, const std::string& manifest);

}  // namespace provision
