#pragma once

#include "image/image_system.h"
#include "project/project.h"

namespace provision {

struct CopyTerms {
  const Project& project;
  /// The manifest as others may read it, which takes the place of the file.
  const std::string& shared_manifest;
  const Cache& cache;
};

struct Copies {
  /// One for each entry of `copy`.
  std::vector<Layer> layers;
  /// The base's, with the shared libraries among the copies, for the binary check.
  Root root;

  /// A folder goes without what `.dockerignore` names, what tools have left there, and files of
  /// logins. An entry's own path is taken in any case.
  static Copies of(const ImageSpec& spec, const CopyTerms& terms, const ImageSystem& system,
                   const OddFolders& folders, Reporter& reporter);
};

}  // namespace provision
