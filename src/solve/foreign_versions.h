#pragma once

#include "solve/lock_request.h"

namespace provision {

/// What one row keeps of another tool's lock: the packages that provision has not locked yet.
class ForeignVersions {
 public:
  ForeignVersions(const LockRequest& request, const MarkerValues& markers);

  /// With no local part, since the row chooses the variant.
  std::optional<Version> version_of(const std::string& name) const;
  std::map<std::string, std::string> versions() const;
  /// The requirement at its locked commit, if it is for the same repository.
  std::optional<LockedPackage> checkout_of(const Requirement& requirement) const;
  void warn_of_moved(const LockedRow& row, Reporter& reporter) const;

 private:
  std::string file_;
  std::map<std::string, const ForeignPackage*> packages_;
};

}  // namespace provision
