#pragma once

#include "doctor/repair.h"
#include "session/destination.h"

namespace provision {

struct FixOptions {
  bool break_system_packages = false;
  FinderOptions finder;
  /// The manifest whose indexes and sources count, if one was named.
  std::optional<Location> manifest;
  /// It need not exist.
  Location nearest_manifest;
  /// Shown the plan, if there is one. Nothing changes unless it agrees.
  std::function<bool(const Repair&)> agrees;
};

struct Fixed {
  Repair repair;
  bool done = false;
};

/// From the manifest that a repair would go by.
ImportTerms import_terms_for(Session& session, const Environment& environment,
                             const FixOptions& options);

/// Plans a repair, and carries it out as one transaction that `rollback` undoes. The examination
/// was made after `destination` had been locked and recovered.
Fixed fix(Session& session, Destination& destination, const Examination& examination,
          const FixOptions& options);

}  // namespace provision
