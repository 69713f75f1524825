#pragma once

#include "spec/requirement.h"

namespace provision {

/// One entry of another tool's lock.
struct ForeignPackage {
  std::string name;
  Version version;
  /// It is for where any of these holds, or for everywhere if there are none.
  Strings markers;
  /// The address of its index, or of its git repository with the commit.
  std::string index;
  std::string repository;
  std::string commit;
};

}  // namespace provision
