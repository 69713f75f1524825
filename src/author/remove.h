#pragma once

#include "author/draft.h"

namespace provision {

/// Removes pins, requirements and editable projects. The manifest need only be valid without them.
/// `items` are names, or the links or paths that were added.
Draft::Saved remove_items(const Location& location, const Strings& items,
                          const std::optional<Key>& key, Scope scope, Reporter& reporter);

}  // namespace provision
