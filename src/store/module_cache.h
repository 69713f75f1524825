#pragma once

// A cached wheel's bytecode for one interpreter. It is made from the cache's own files, and only
// ever taken out of the cache.
//
//   ENTRY/bytecode/PYTHON/N-CRC     the module that is file N of the wheel's table
//   ENTRY/bytecode/PYTHON/for-ID    everything that the set of wheels ID needs has been compiled
//
// A file counts only with the CRC-32 in its name, and with its source's time. So neither a crash
// nor an edit through a hard link spreads, and processes need no lock.

#include "store/store.h"

namespace provision {

class ModuleCache {
 public:
  struct Module {
    /// Its place in the wheel's table.
    size_t number = 0;
    std::string path;
    Stamp stamp;
  };
  struct Compiled {
    const Module* module = nullptr;
    std::string path;
    Stamp stamp;
    /// The CRC-64, for a receipt.
    uint64_t checksum = 0;
  };

  /// `python` names the interpreter's bytecode, as in "cp312-cp312-3.12.4".
  ModuleCache(const CachedWheel& wheel, const std::string& python);
  static fs::path folder_of(const fs::path& entry, const std::string& python);

  const fs::path& tree() const { return tree_; }
  const fs::path& folder() const { return folder_; }
  /// The wheel's source files in site-packages.
  const std::vector<Module>& modules() const { return modules_; }

  struct Contents {
    std::vector<Compiled> sound;
    /// Those whose bytecode is there, and does not count.
    std::vector<const Module*> spoiled;
  };
  Contents contents() const;
  /// Makes the folder, as open to others as the tree is, unless this user may not write there.
  bool prepare() const;

 private:
  fs::path tree_;
  fs::path folder_;
  std::vector<Module> modules_;
};

}  // namespace provision
