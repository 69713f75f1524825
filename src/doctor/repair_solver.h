#pragma once

#include "doctor/examination.h"
#include "prebuilt/pinning.h"
#include "util/lazy.h"

namespace provision {

/// A remedy, as it is put to the solver.
struct Mend {
  Requirement requirement;
  /// Even if the version that is there meets it.
  bool reinstall = false;
  std::string reason;
  /// The installed build is the fault, whatever its version.
  bool wants_another_build = false;
  /// The builds from sources that meet it.
  FoundPins found;
  /// Without one that has this, torch stays as it is.
  bool moves_torch = false;
  /// The packages whose requirements stand in its way may move too.
  bool moves_dependents = false;
  /// What would do if nothing meets the requirement.
  std::optional<Requirement> second_best;
  /// For a GPU library's flavour: its CUDA major, what else it takes, and the packages that go.
  Backend cuda;
  Requirements also;
  Strings removals;
  /// `requirement` is a package that stays, and it gets a CUDA toolkit.
  bool adds_toolkit = false;
};

using Mends = std::vector<Mend>;

Strings removals_of(const Mends& mends);

/// Solves for an environment that has no manifest, and keeps all of it that it can.
class RepairSolver {
 public:
  RepairSolver(const Examination& examination, const Manifest& manifest,
               const LockServices& services);

  /// Null if it is not installed.
  const Distribution* installed(const std::string& name) const;
  std::string version_of(const std::string& name) const;
  /// Why no wheel may take the place of an installed package; empty if one may.
  std::string why_it_stays(const Distribution& distribution) const;
  /// Newest first. None unless its index has the installed version, since the index's package may
  /// otherwise be only a namesake.
  std::vector<Release> releases_of(const std::string& name) const;
  /// What the packages that stay ask of the others, so that mending one breaks no other.
  Requirements constraints(const Mends& mends) const;

  /// The whole environment after these mends. A package that stays may have only its name, its
  /// version and its needs.
  OrConflict<LockedRow> solve(Mends mends) const;
  /// Of such a row, only what has to be installed.
  LockedRow changes_in(LockedRow row, const Mends& mends) const;

 private:
  Requirements requirements_of(const Distribution& distribution) const;
  Mends dependents_in_the_way(const Mends& mends) const;
  bool is_torch_on_an_index() const;
  void free_torch(LockRequest& request, LockedRow& present) const;

  const Examination& examination_;
  const Manifest& manifest_;
  const LockServices& services_;
  std::map<std::string, const Distribution*> installed_;
  Lazy<bool> keeps_unlisted_torch_;
};

bool came_from_url(const Distribution& distribution);
bool is_condas(const Distribution& distribution);

}  // namespace provision
