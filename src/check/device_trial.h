#pragma once

#include "binary/finding.h"
#include "install/inventory.h"
#include "session/session.h"

namespace provision {

/// Asks each GPU library among the `imported` packages for its devices, in a process of its own.
/// Returns those that have none, and adds the other answers to `tried`.
Findings ask_for_devices(Session& session, const Environment& environment,
                         const std::vector<Distribution>& installed, const Strings& imported,
                         Strings& tried);

}  // namespace provision
