#pragma once

#include "image/image_system.h"
#include "project/project.h"

namespace provision {

struct CopyTerms {
  const Project& project;
  /// The manifest as others may read it, which takes the place of the file.
  const std::string& shared_manifest;
  /// Such as the cache, and the image itself.
  std::vector<fs::path> left_out;
};

/// A layer for each entry of `copy`. A folder goes without what `.dockerignore` names, what tools
/// have left there, and files of logins. An entry's own path is taken in any case.
std::vector<Layer> copied_layers(const ImageSpec& spec, const CopyTerms& terms,
                                 const ImageSystem& system, const OddFolders& folders,
                                 Reporter& reporter);

}  // namespace provision
