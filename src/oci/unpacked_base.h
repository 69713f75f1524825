#pragma once

#include "oci/base.h"

namespace provision {

/// A base image's files in the cache, as a container would see them, to be read and not to be run
/// in. They are this user's, with the usual modes, and there are no devices. Every link is relative
/// and leads straight to its end, so no path below `folder` leads out of it.
struct UnpackedBase {
  fs::path folder;
  OddFolders odd_folders;

  /// Throws an integrity error if a layer is damaged, has another digest than its configuration
  /// states, or names a path above its top.
  static UnpackedBase of(Base& base, const BaseContents& contents, Cache& cache,
                         Reporter& reporter);
};

}  // namespace provision
