#pragma once

#include "check/import_trial.h"

namespace provision {

/// On a real GPU, asks each GPU library that has been imported for its devices, in a process of its
/// own, and adds the answers to `trials`.
void ask_for_devices(Session& session, const ImportTrial& trial, Trials& trials);

}  // namespace provision
