#pragma once

#include "project/scope.h"
#include "spec/key.h"

namespace provision {

/// Takes the pins and requirements that `item` names out of a manifest which need not be valid,
/// going by their text alone. `item` is a package's name, or the text as it stands there. `key`
/// limits it to the pins that have those parts. Returns how many things went.
size_t erase_by_text(std::string& bytes, const std::string& name, const std::string& item,
                     const std::optional<Key>& key, const Scope& scope);

}  // namespace provision
