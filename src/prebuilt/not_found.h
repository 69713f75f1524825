#pragma once

#include "prebuilt/finder.h"

namespace provision {

/// The error for a search that has found nothing: package against torch, the nearest miss, and
/// the ways out. Its details have `table` and `blockers`.
Error not_found(Finder& finder, const Situation& situation, const Wants& wants,
                const Finder::Outcome& outcome);

}  // namespace provision
