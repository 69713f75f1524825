#pragma once

#include "prebuilt/finder.h"

namespace provision {

struct UpgradeRequest {
  /// The pinned packages to move; if there are none, all that come from sources.
  Strings names;
  /// The torch, and perhaps the backend, to move to.
  Key key;
  /// Only the rows of this name; all if it is empty.
  std::string row;
};

/// Works out where a manifest's rows and pins can move together.
class UpgradePlanner {
 public:
  UpgradePlanner(Finder& finder, UpgradeRequest request);

  struct Move {
    const Situation* from = nullptr;
    /// Nothing if the row stays as it is, since not even its own pins make a choice.
    std::optional<Choice> to;
  };
  /// One for each row. Throws if a torch is asked for that a row cannot have.
  std::vector<Move> plan();

  /// Throws a network error if a pin's own source could not be read, so that nothing is known of
  /// it.
  void require_own_sources();

  /// As they are now.
  const Situations& situations() const { return situations_; }
  /// The packages that stay, since no source is known to have made their pins.
  const Strings& held() const { return held_; }
  /// Those whose torch moves: all that have the newest, or with `key`, all that can.
  std::vector<const Situation*> movers() const;

  /// With another torch. An empty one is the row's own or any newer.
  Situation moved(const Situation& situation, const std::string& torch) const;
  Wants wants_of(const Situation& situation) const;

 private:
  bool may_move(const std::string& name);
  std::optional<std::vector<Move>> move_all(const std::vector<const Situation*>& movers,
                                            const std::string& torch);
  std::vector<Move> move_to_newest(const std::vector<const Situation*>& movers);
  std::vector<Move> move_as_asked(const std::vector<const Situation*>& movers);

  Finder& finder_;
  const Project& project_;
  const Here& here_;
  UpgradeRequest request_;
  Situations situations_;
  Strings movable_;
  Strings held_;
};

}  // namespace provision
