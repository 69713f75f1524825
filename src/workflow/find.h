#pragma once

#include "prebuilt/finder.h"

namespace provision {

/// A build as a result, which outlives the search.
struct ShownBuild {
  std::string package;
  std::string version;
  Key key;
  std::string source;
  std::string trust;
  std::string url;
  /// Empty or zero where the source does not say.
  std::string sha256;
  uint64_t size = 0;
  /// `add` would try it first.
  bool is_best = false;

  static ShownBuild of(const Prebuilt& build);
};

struct Found {
  struct Best {
    std::string situation;
    /// Nothing if no torch serves all the names there.
    std::optional<Key> key;
    bool needs_community = false;
  };
  /// For each declared row, or the one for this host.
  std::vector<Best> best;
  /// Best first.
  std::vector<ShownBuild> builds;
  /// Set if nothing serves all the names anywhere.
  std::optional<Error> failure;
};

/// Lists the builds that fit the declared rows, or else this host. It fetches no wheel.
Found find_builds(Session& session, const Location& location, const Requirements& wanted,
                  const Key& key, FinderOptions options);

}  // namespace provision
