#pragma once

#include "prebuilt/torch_supply.h"

namespace provision {

/// Learns what an address does not say of a build: from its metadata, from its binaries, and by
/// checking those against a torch.
class Inspector {
 public:
  enum class Depth {
    /// No wheel is fetched. Metadata that is served apart, and wheels in the cache, are read.
    listing,
    binaries
  };

  /// `skipped` packages are fetched, and not checked.
  Inspector(Session& session, IndexClient& index_client, TorchSupply& torches, Strings skipped)
      : session_(session),
        index_client_(index_client),
        torches_(torches),
        skipped_(std::move(skipped)) {}

  /// Takes the cheapest step that is left for the choice's builds, and notes the results in them.
  /// False if there is none.
  bool learn(const Choice& choice, const Situation& situation, Depth depth);

 private:
  void read_metadata(Prebuilt& build, const Situation& situation, Depth depth);
  void read_binaries(Prebuilt& build, const Situation& situation);
  void check(Prebuilt& build, const Choice& choice, const Situation& situation);
  CachedWheel fetch(const Prebuilt& build);

  Session& session_;
  IndexClient& index_client_;
  TorchSupply& torches_;
  Strings skipped_;
};

}  // namespace provision
