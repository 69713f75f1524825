#pragma once

// A row needs no newer glibc than it must. The solver is first offered every wheel, so that it does
// not go back through a package's history to avoid one dependency. What then needs more than the
// floor is held back if an older version would do, and otherwise raises the floor.

#include "solve/offers.h"
#include "solve/solution.h"

namespace provision {

class GlibcFloor {
 public:
  explicit GlibcFloor(const std::string& usual) : usual_(Version::of(usual)) {}

  bool admits(const Release& release) const;
  /// Returns whether it has held back more, so that there is a new problem to solve.
  bool hold_back(const Solution& solution, const Demands& demands, Offers& offers);
  /// Lets go of what is held below the floor that this solution has anyway. Returns whether any
  /// was.
  bool rise_to(const Solution& solution);

  /// Sentences on what has raised the floor, and on what was passed over. `limited` says that
  /// `offers` leaves out the files that need too much.
  Strings notes(const Solution& solution, const Demands& demands, Offers& offers,
                bool limited) const;

 private:
  Version usual_;
  /// The most that each package which is held back may need.
  std::map<std::string, Version> held_;
};

}  // namespace provision
