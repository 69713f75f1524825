#pragma once

#include "prebuilt/choice.h"
#include "prebuilt/trial_locks.h"
#include "resolve/torch_choice.h"

namespace provision {

/// What the indexes and the project's other requirements say of a choice's torch.
class TorchSupply {
 public:
  TorchSupply(const Project& project, LockServices services)
      : project_(project), services_(services), trials_(project, std::move(services)) {}

  TrialLocks& trials() { return trials_; }
  /// The key that a lock would look for: a declared row's own, and else what the pins state.
  static Key key_to_lock(const Situation& situation, const Choice& choice);

  struct Verdict {
    enum class Kind { fine, unknown, refused } kind = Kind::fine;
    std::string reason;
  };
  /// Whether an index has that torch.
  Verdict on_index(const Situation& situation, const Choice& choice);
  /// Whether the requirements can be met beside it. `pinned` packages are left out of them.
  Verdict with_requirements(const Situation& situation, const Choice& choice,
                            const Strings& pinned);

  /// The version that an index has of it; empty if that is not known.
  std::string version_of(const Situation& situation, const Choice& choice);
  /// Its entry in a lock. Nothing if no index is known to have it.
  std::optional<LockedPackage> package_of(const Situation& situation, const Choice& choice);

 private:
  struct Lookup {
    std::optional<TorchBuild> build;
    Verdict verdict;
  };
  struct Resolution {
    /// Of the torch in it; empty if it has none.
    Version torch;
    std::optional<Error> failure;
  };

  const Lookup& look_up(const Situation& situation, const Choice& choice);
  const Resolution& resolve(const Situation& situation, const Key& key, const Strings& pinned);

  const Project& project_;
  LockServices services_;
  TrialLocks trials_;
  std::map<std::pair<std::string, Key>, Lookup> lookups_;
  std::map<std::pair<std::string, Key>, Resolution> resolutions_;
  bool pytorch_index_is_down_ = false;
  bool main_index_is_down_ = false;
};

}  // namespace provision
