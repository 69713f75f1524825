#pragma once

#include "project/lock.h"

namespace provision {

/// Puts packages that were locked apart into a row, for the sake of `users`, or of the row itself
/// if there are none. They are installed whenever one of those is. A package of which the row has
/// that version already keeps its file.
void add_for(const Strings& users, const std::vector<LockedPackage>& additions, LockedRow& row);

}  // namespace provision
