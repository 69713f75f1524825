#pragma once

#include "spec/key.h"
#include "spec/tags.h"

namespace provision {

/// What a wheel's address says about it.
struct KeyGuess {
  Key key;
  /// The torch versions that the address could mean, when nothing in it settles which.
  Strings ambiguous_torch;
  std::optional<WheelName> wheel;
};

/// Reads the key from a URL or path: the file name first, then the folders, release tag and
/// repository from the nearest outwards. A farther part only fills in or adds precision.
KeyGuess guess_key(std::string_view address);

}  // namespace provision
