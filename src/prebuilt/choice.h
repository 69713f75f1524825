#pragma once

// Choosing among builds by what is known of them. Nothing here uses the network.

#include "prebuilt/prebuilt.h"
#include "prebuilt/situation.h"

namespace provision {

/// A package's builds, in the order of their sources.
struct Supply {
  const Want* want = nullptr;
  std::vector<Prebuilt*> builds;
};

using Supplies = std::vector<Supply>;

/// What counts first between two builds that fit.
enum class Preference {
  /// A pin that is there, then trust, then the version.
  trust,
  /// The version, then a pin that is there, then trust. The manifest's sources lead in any case.
  version
};

/// A torch, and for it a build of every package.
struct Choice {
  Key torch_key;
  /// What the builds state together. It may say less than `torch_key`.
  Key key;
  /// A package has several where the GPUs call for it.
  std::vector<Prebuilt*> builds;
};

/// The best choice for each torch that has one, best first.
std::vector<Choice> choices_for(const Situation& situation, const Supplies& supplies,
                                Preference preference);

/// Every build that fits some torch: by the torches of `choices`, then by the others, newest
/// first.
std::vector<Prebuilt*> fitting_builds(const Situation& situation, const Supplies& supplies,
                                      const std::vector<Choice>& choices);

/// The keys that the builds state, each torch and backend once.
std::vector<Key> stated_keys(const Supplies& supplies);

}  // namespace provision
