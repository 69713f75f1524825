#pragma once

#include "doctor/repair.h"

namespace provision {

struct FixOptions {
  bool break_system_packages = false;
  FinderOptions finder;
  /// The manifest whose sources count, if it exists.
  Location manifest;
  /// Shown the plan, if there is one. Nothing changes unless it agrees.
  std::function<bool(const Repair&)> agrees;
};

struct Fixed {
  Repair repair;
  bool done = false;
};

/// Plans a repair, and carries it out as one transaction that `rollback` undoes.
Fixed fix(Session& session, const Examination& examination, const FixOptions& options);

}  // namespace provision
