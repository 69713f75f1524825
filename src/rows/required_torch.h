#pragma once

#include "rows/row.h"

namespace provision {

/// Makes a row's key say the torch that a requirement names exactly, as it does from the start for
/// one in `requires`. Stored locks depend on the keys that rows are derived with, so this comes
/// after a row's digest is taken. Returns whether the key has changed.
bool follow_required_torch(Row& row, const Requirements& requirements);

/// The same for a row with no backend, and a variant such as `+cpu` in any of these that is about
/// torch or a companion. It does not make the row need torch.
bool follow_named_variant(Row& row, const Requirements& requirements);

}  // namespace provision
