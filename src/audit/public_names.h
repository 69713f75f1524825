#pragma once

#include "project/project.h"
#include "session/session.h"

namespace provision {

/// Which of a project's packages may be named to an outside service.
class PublicNames {
 public:
  /// `stated` are globs over the names that the user calls public.
  PublicNames(const Project& project, const Settings& settings, const Credentials& credentials,
              Strings stated);

  bool is_stated(const std::string& name) const;
  /// Why its name stays here unless it is stated; empty if it is public by its origin.
  std::string why_private(const LockedPackage& package) const;

 private:
  const Manifest& manifest_;
  Strings stated_;
  /// The same for all that comes from the index `pypi`.
  std::string of_main_index_;
};

/// The source that a locked pin was found in: the manifest's, or else the catalogue's. Null if it
/// was pinned by its address.
const SourceSpec* source_of_pin(const LockedPackage& package, const Manifest& manifest);

}  // namespace provision
