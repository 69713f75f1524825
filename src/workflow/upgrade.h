#pragma once

#include "author/draft.h"
#include "prebuilt/upgrade_plan.h"

namespace provision {

/// Puts newer pins into the draft, drops those that they replace, and moves the keys of declared
/// rows with them.
void upgrade(Session& session, Draft& draft, const UpgradeRequest& request, FinderOptions options);

}  // namespace provision
