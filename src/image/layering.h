#pragma once

#include "oci/layer.h"
#include "sync/prepare.h"

namespace provision {

// An environment as layers. A node keeps a layer only along with all that are below it, so those
// that change least come first:
//
//   Python         if the base has none
//   large wheels   one each, torch and its libraries first, with nothing but the wheel's own files
//   buckets        by a hash of a package's name: small wheels, and for every package what depends
//                  on the rest of the lock, such as its bytecode, its RECORD and its receipt
//   the venv       its own files, its state, and the toolkit's links
//   the project    its editable packages
//
// What `copy` names follows them.

struct Layering {
  const SyncServices& services;
  const SyncPlan& plan;
  const OddFolders& folders;
  /// The folder of a Python that goes into the image; may be empty.
  fs::path added_python;
  /// More files and folders for the venv's layer.
  std::vector<NewFile> own_files;
  Strings own_folders;
  /// How many layers the base and `copy` have.
  size_t other_layers = 0;

  /// Throws a conflict if the base has so many that no runtime would take the image.
  std::vector<Layer> layers_of(Arrivals arrivals) const;
};

}  // namespace provision
