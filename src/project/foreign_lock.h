#pragma once

#include "spec/requirement.h"

namespace provision {

/// The versions in a uv.lock or a pylock.toml.
struct ForeignLock {
  static constexpr uint64_t most_bytes = 128'000'000;

  struct Package {
    std::string name;
    Version version;
    /// It is for where any of these holds, or for everywhere if there are none.
    Strings markers;
    /// The address of its index, or of its git repository with the commit.
    std::string index;
    std::string repository;
    std::string commit;
  };

  /// What messages call the file.
  std::string name;
  std::vector<Package> packages;

  static ForeignLock parse(std::string_view bytes, const std::string& name);

  /// By name. Of several versions, the newest that the markers and `requirements` allow.
  std::map<std::string, const Package*> choose(const MarkerValues& markers,
                                               const Requirements& requirements) const;
};

}  // namespace provision
