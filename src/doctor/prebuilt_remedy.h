#pragma once

#include "doctor/examination.h"
#include "prebuilt/pinning.h"

namespace provision {

/// Builds from the sources, for the torch that an environment has.
class PrebuiltRemedies {
 public:
  PrebuiltRemedies(const Examination& examination, const Project& project, Finder& finder,
                   Reporter& reporter);

  /// Whether the sources, and not the index, are where to look. `installed` may be null.
  bool serves(const std::string& name, const Distribution* installed);
  /// Its build, and those of what it requires and only sources have. None, with the reason in
  /// `why`, if no source has one that passes the binary check. `limits` are other packages'
  /// requirements.
  FoundPins find(const Requirement& requirement, const Requirements& limits, std::string& why);

 private:
  const Project& project_;
  Finder& finder_;
  Reporter& reporter_;
  Situation situation_;
};

}  // namespace provision
