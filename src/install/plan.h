#pragma once

#include <set>

#include "install/damage.h"
#include "project/lock.h"

namespace provision {

/// What must happen for an environment to hold a locked row.
struct Plan {
  enum class Action {
    keep,
    /// Another tool installed this very wheel; only a receipt is written.
    adopt,
    install,
    /// It is the right package with files missing or changed, and is installed again.
    mend,
    /// Whatever is there stays, as the image's own does under `torch = "host"`.
    leave_alone
  };

  struct Item {
    const LockedPackage* package = nullptr;
    /// What its receipt must say.
    std::string identity;
    Action action = Action::install;
    /// The installed package of that name, if there is exactly one.
    Distribution* present = nullptr;
    std::vector<Damage> damage;

    bool arrives() const { return action == Action::install || action == Action::mend; }
  };

  /// In install order.
  std::vector<Item> items;
  /// Installed packages that the row does not have and that go.
  std::vector<const Distribution*> surplus;

  struct Options {
    bool exact = false;
    bool reinstall = false;
    /// Nothing goes for not being in the row.
    bool partial = false;
    /// These go all the same.
    Strings removals;
    /// The names that `torch = "host"` keeps.
    std::set<std::string> hosts_own;
  };

  /// Compares receipts only; it does not look at files. `identities` go with the row's packages.
  static Plan make(const LockedRow& row, const Strings& identities, Inventory& inventory,
                   const Options& options);

  Strings names(Action action) const;
  /// The names of what is installed or mended, in commit order.
  Strings arriving() const;
  bool removes(const Distribution& distribution) const;
  bool changes_packages() const { return !surplus.empty() || !arriving().empty(); }
};

/// torch and the CUDA libraries and companions that were installed with it.
std::set<std::string> torch_family(const std::vector<Distribution>& installed,
                                   const MarkerValues& markers);

/// The new version of each package that changes; empty for one that goes.
using VersionChanges = std::map<std::string, std::string>;

/// A warning for each requirement of the `unmanaged` packages that the changes break.
Strings broken_requirements(const VersionChanges& changed,
                            const std::vector<const Distribution*>& unmanaged,
                            const MarkerValues& markers);

}  // namespace provision
