#pragma once

#include "prebuilt/finder.h"

namespace provision {

/// A pin, with what its line in the manifest does not say.
struct FoundPin {
  Pin pin;
  std::string version;
  /// Both are empty for a pin that is from no source.
  std::string builder;
  std::string trust;
  /// The manifest has it already.
  bool is_old = false;
};

using FoundPins = std::vector<FoundPin>;

/// Warns of the GPUs that the row has, and that a new build lacks.
void warn_of_lost_gpus(const Choice& choice, const Situation& situation, Reporter& reporter);

/// Adds the pins of a choice's builds, unless `pins` has them, and warns of what the user should
/// know of each. A path is written relative to `folder`.
void add_pins_of(const Choice& choice, Finder& finder, const fs::path& folder, Reporter& reporter,
                 FoundPins& pins);

}  // namespace provision
