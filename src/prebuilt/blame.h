#pragma once

#include "prebuilt/torch_supply.h"

namespace provision {

/// A build that has to give way.
struct Blame {
  Prebuilt* build = nullptr;
  Mismatch mismatch;
};

/// How a package's new pins would be written: only `deps` and `overrides` count.
using PinFlags = std::function<Pin(const std::string& package)>;

/// Locks the row with the choice's builds, whose wheels have been read. If that fails, and not for
/// what the row has anyway, says which new build should give way.
std::optional<Blame> find_blame(const Choice& choice, const Situation& situation,
                                const Supplies& supplies, const PinFlags& flags_of,
                                const ProjectLocker& locker);

}  // namespace provision
