#pragma once

#include "doctor/examination.h"
#include "prebuilt/pinning.h"

namespace provision {

/// Builds from the sources, for the torch that an environment has.
class PrebuiltRemedies {
 public:
  PrebuiltRemedies(const Examination& examination, Finder& finder);

  /// Whether the sources, and not the index, are where to look. `installed` may be null.
  bool serves(const std::string& name, const Distribution* installed);
  /// Its build, and those of what it requires and only sources have. None, with the reason in
  /// `why`, if no source has one that passes the binary check. `ranges` are other packages'
  /// requirements.
  FoundPins find(const Requirement& requirement, const Requirements& ranges, std::string& why);

 private:
  Finder& finder_;
  Situation situation_;
};

}  // namespace provision
