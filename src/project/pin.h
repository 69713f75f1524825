#pragma once

#include "spec/fingerprint.h"
#include "spec/key.h"
#include "spec/origin.h"
#include "spec/tags.h"

namespace provision {

/// One build of a package.
struct Pin {
  std::string name;
  Origin origin;
  /// For a pin on an index.
  std::string version;
  std::string sha256;
  /// As stated, or read from the address, together with what the wheel's tags say.
  Key key;
  /// Empty for a `version` pin, whose file name only the index knows.
  Tags tags;
  Strings mirrors;
  /// The source that it was found in. No lock depends on it.
  std::string source;
  /// It is installed only with this group, or where something requires it. Empty for always.
  std::string group;
  bool optional = false;
  bool deps = true;
  bool overrides = false;
  std::optional<Fingerprint> contains;
  size_t line = 0;
  /// Not in the manifest: stands for the wheel that `[build.NAME]` could make.
  bool to_build = false;

  std::string file_name() const;
  /// Reads `tags` from the file name, and adds what they say to `key`.
  void apply_tags();
};

}  // namespace provision
