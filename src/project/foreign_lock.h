#pragma once

#include "project/foreign_package.h"

namespace provision {

/// The versions in a uv.lock, a pylock.toml or a pixi.lock.
struct ForeignLock {
  static constexpr uint64_t most_bytes = 128'000'000;

  /// What messages call the file.
  std::string name;
  std::vector<ForeignPackage> packages;

  static ForeignLock parse(std::string_view bytes, const std::string& name);

  /// By name. Of several versions, the newest that the markers and `requirements` allow.
  std::map<std::string, const ForeignPackage*> choose(const MarkerValues& markers,
                                                      const Requirements& requirements) const;
};

}  // namespace provision
