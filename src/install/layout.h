#pragma once

#include "install/changes.h"
#include "install/inventory.h"
#include "store/store.h"

namespace provision {

/// Where each file of one wheel goes, with the scripts and metadata that installing adds.
struct Layout {
  std::string name;
  fs::path site;
  std::string dist_info;
  /// The dist-info's files come last.
  std::vector<NewFile> files;
  /// In step with `files`, and as the receipt has them.
  FileEntries entries;
  /// Of two packages with different files for one path, the higher has it.
  int precedence = 0;

  struct Compiled {
    NewFile file;
    FileEntry entry;
  };
  /// The receipt lists these. RECORD does not, as it lists nothing that Python itself compiles.
  std::vector<Compiled> bytecode;

  /// `direct_url` is the text of direct_url.json, or empty. Throws an integrity error if a file
  /// would replace the interpreter or provision's state.
  static Layout of(const CachedWheel& wheel, const std::string& name, const std::string& direct_url,
                   const Environment& environment);

  /// Adds RECORD. Call it once `entries` say what will be on disk.
  void add_record();
};

/// What mends a venv that has lost `bin/python`, `bin/python3` or `bin/activate`.
std::vector<NewFile> lost_venv_files(const Environment& environment);

/// Keeps a file that is about to be replaced in the environment's folder for such files.
NewFile displaced_copy(const Environment& environment, const fs::path& file);

}  // namespace provision
