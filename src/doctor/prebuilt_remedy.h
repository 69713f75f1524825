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
  /// Nothing, with the reason in `why`, if no source has one that passes the binary check.
  std::optional<FoundPin> find(const Requirement& requirement, std::string& why);

 private:
  const Project& project_;
  Finder& finder_;
  Reporter& reporter_;
  Situation situation_;
};

}  // namespace provision
