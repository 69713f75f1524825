#pragma once

#include "project/foreign_lock.h"
#include "solve/lock_services.h"

namespace provision {

/// How far a row's packages are held to one CUDA major.
struct CudaTerms {
  /// With none, nothing is held but torch and what is built for it.
  Backend major;
  /// The packages that stand for a plain name, and so must have a build for it.
  Strings flavoured;
  /// Nothing may bring NVIDIA's libraries for a newer one, nor those for an older one that have the
  /// same file names.
  bool is_strict = false;
  /// provision has chosen it, and not the manifest.
  bool is_chosen = false;
  /// The floor that the row had before that choice.
  std::string glibc;
};

/// Everything that one row is locked from.
struct LockRequest {
  Row row;
  Requirements requirements;
  Requirements constraints;
  std::vector<Editable> editables;
  /// Rows whose versions to keep, the most important first.
  std::vector<const LockedRow*> precedents;
  LockOptions options;
  /// Packages that may stay as they are, whether or not an index has them. In the result such a
  /// one has only its name and version.
  std::vector<Metadata> installed;
  Requirements overrides;
  Groups groups;
  /// Where the manifest states no glibc, the newest that a package may raise the floor to.
  std::string newest_glibc;
  /// What binaries and imports have shown: to earlier runs, and to this one.
  Limits known_limits;
  Limits new_limits;
  /// For an alternative, the row that it stands in for.
  const LockedRow* base = nullptr;
  /// No host has asked for this alternative yet. It then gives up sooner, builds nothing new, and
  /// says nothing.
  bool is_spare = false;
  bool may_skip_pytorch_index = false;
  /// Its versions are kept for the packages that no precedent has.
  const ForeignLock* foreign = nullptr;
  CudaTerms cuda;
  /// What a conflict calls the source of the requirements, if that is not the manifest alone.
  std::string asked_by;

  /// Whether nobody has asked for this row's CUDA.
  bool is_cuda_ours() const { return base != nullptr || cuda.is_chosen; }
};

}  // namespace provision
