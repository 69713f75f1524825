#pragma once

// Which release of one package to try next, so as to find the newest that works in few tries.

#include "spec/version.h"

namespace provision {

class ReleaseSearch {
 public:
  enum class Result {
    works,
    /// It fails as the installed release does.
    same,
    /// It fails in another way or cannot be installed, so it may lie beyond those that work.
    other
  };

  /// `versions` has the newest first. `guides` are those that are likely to work, best first.
  ReleaseSearch(std::vector<Version> versions, const std::vector<Version>& guides);

  /// Nothing once the newest that works is known, or none is left that could.
  std::optional<Version> next() const;
  void learn(const Version& version, Result result);
  /// The newest that has worked so far.
  std::optional<Version> best() const;

 private:
  std::optional<size_t> next_above(size_t working) const;
  std::optional<size_t> next_while_none_works() const;
  std::optional<size_t> middle_of_widest_gap() const;

  std::vector<Version> versions_;
  std::vector<size_t> guides_;
  /// By position in `versions_`.
  std::map<size_t, Result> results_;
};

}  // namespace provision
