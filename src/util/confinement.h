#pragma once

#include <vector>

#include "util/files.h"

namespace provision {

/// Landlock's rules for a process that may read and run what lies below some folders, change files
/// below others, and use nothing else. They are empty where the kernel has no Landlock.
class Confinement {
 public:
  Confinement(const std::vector<fs::path>& readable, const std::vector<fs::path>& writable);

  /// For a child, between fork and exec. False if the rules could not be made to hold.
  bool enter() const;

 private:
  File rules_;
};

}  // namespace provision
