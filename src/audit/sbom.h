#pragma once

#include "project/lock.h"

namespace provision {

/// A locked package, with what the lock does not hold.
struct SbomPart {
  const LockedPackage* package = nullptr;
  /// Its METADATA or PKG-INFO; empty if that is not at hand.
  std::string metadata;
  /// Its address, or for a package of an index, the index's.
  std::string address;
  /// Null unless it is a pin from a source.
  const SourceSpec* source = nullptr;
};

/// The row in CycloneDX 1.6, as JSON. The same input gives the same bytes. `roots` are the packages
/// that the project itself asks for. If the row has the project's own package, that is the subject.
std::string cyclonedx_of(const std::string& project, const LockedRow& row,
                         const std::vector<SbomPart>& parts, Strings roots);

}  // namespace provision
