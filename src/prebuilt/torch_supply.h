#pragma once

#include "locking/project_locker.h"
#include "prebuilt/choice.h"
#include "solve/torches.h"

namespace provision {

/// What the indexes and the project's other requirements say of a choice's torch.
class TorchSupply {
 public:
  explicit TorchSupply(const ProjectLocker& locker)
      : locker_(locker),
        index_client_(locker.services().index_client),
        reporter_(locker.services().reporter) {}

  /// The key that a lock would look for: a declared row's own, and else what the pins state.
  static Key key_to_lock(const Situation& situation, const Choice& choice);

  struct Verdict {
    enum class Kind { fine, unknown, refused } kind = Kind::fine;
    Mismatch reason;
  };
  /// Whether an index has that torch.
  Verdict on_index(const Situation& situation, const Choice& choice);
  /// Whether the requirements can be met beside it. `pinned` packages are left out of them.
  Verdict with_requirements(const Situation& situation, const Choice& choice,
                            const Strings& pinned);

  /// What an index has of it, if that is known.
  const std::optional<TorchBuild>& build_of(const Situation& situation, const Choice& choice) {
    return look_up(situation, choice).build;
  }
  /// Its entry in a lock. Nothing if no index is known to have it.
  std::optional<LockedPackage> package_of(const Situation& situation, const Choice& choice);

 private:
  struct Lookup {
    std::optional<TorchBuild> build;
    Verdict verdict;
  };
  /// The series of the torch that a lock would have, which is empty if it would have none.
  using Rehearsed = Either<Version, Error>;

  Lookup ask_indexes(const Situation& situation, const Key& key) const;
  const Lookup& look_up(const Situation& situation, const Choice& choice);
  const Rehearsed& rehearse(const Situation& situation, const Key& key, const Strings& pinned);

  const ProjectLocker& locker_;
  IndexClient& index_client_;
  Reporter& reporter_;
  std::map<std::pair<Situation::Id, Key>, Lookup> lookups_;
  std::map<std::pair<Situation::Id, Key>, Rehearsed> rehearsals_;
  bool main_index_is_down_ = false;
};

}  // namespace provision
