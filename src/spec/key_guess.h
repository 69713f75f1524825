#pragma once

#include <map>

#include "spec/key_scanner.h"
#include "spec/tags.h"

namespace provision {

/// What a wheel's address says about it.
struct KeyGuess {
  Key key;
  /// The torch versions that the address could mean, when nothing in it settles which.
  Strings ambiguous_torch;
  std::optional<WheelName> wheel;
  /// Every version that the nearest mention of torch could mean, settled or not.
  Strings torch_readings;
};

/// Reads the key from a URL or path: the file name first, then the folders, release tag and
/// repository from the nearest outwards. A farther part only fills in or adds precision.
KeyGuess guess_key(std::string_view address);

/// The same for a long list, whose addresses share their folders and versions.
class KeyGuesser {
 public:
  KeyGuess guess(std::string_view address);

 private:
  std::vector<KeyParts> parts_of_file(const WheelName& wheel);
  const KeyParts& parts_of_folder(const std::string& folder, const std::optional<WheelName>& wheel);

  std::map<std::string, KeyParts> texts_;
  /// By folder and package.
  std::map<std::pair<std::string, std::string>, KeyParts> folders_;
};

}  // namespace provision
