#pragma once

#include "install/inventory.h"
#include "project/lock.h"
#include "util/lazy.h"

namespace provision {

/// The part of a row that an environment was given: its groups, and the device packages of the GPUs
/// that it was applied for, which need not be this host's.
inline LockedRow as_applied(const LockedRow& row, const State& state,
                            const Environment& environment) {
  const auto receipts = lazy([&] { return Receipt::headers_in(environment); });
  const auto has_receipt = [&](const std::string& name) { return receipts.get().contains(name); };
  return row.with_groups(state.groups, state.projects).with_devices(has_receipt);
}

}  // namespace provision
