#pragma once

#include "install/inventory.h"

namespace provision {

struct Damage {
  enum class Kind {
    missing,
    changed,
    /// Its mode or owner has changed, perhaps through a hard link in another environment.
    rights,
    /// Only its wheel can show whether the file has changed, or its RECORD is wrong.
    in_doubt
  };

  /// As in RECORD.
  std::string path;
  Kind kind = Kind::changed;
};

/// Bytecode that Python would take for sound, and that is not.
struct SpoiledBytecode {
  std::string package;
  /// Absolute.
  std::string path;

  bool operator==(const SpoiledBytecode&) const = default;
};

/// How a package's files compare with its receipt.
struct FileInspection {
  std::vector<Damage> damage;
  std::vector<SpoiledBytecode> spoiled;
  /// The receipt's files as they should be written again, if they should: with the new stamp of a
  /// file whose time alone has changed, and without bytecode that is no longer provision's.
  std::optional<FileEntries> restamped;
};

FileInspection inspect_files(const Distribution& distribution, const Receipt& receipt,
                             Comparison comparison, unsigned threads);

}  // namespace provision
