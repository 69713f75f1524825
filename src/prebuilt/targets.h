#pragma once

// A target is a torch that a situation could have: a whole key, with no GPU part.

#include "prebuilt/situation.h"

namespace provision {

/// Every target of the situation, from the table of torches and from `stated`, the keys of builds.
/// The newest torch and CUDA are first.
std::vector<Key> targets_of(const Situation& situation, const std::vector<Key>& stated);

/// Why a torch of this series or version does not meet `limits`; empty if it may.
std::string unmet_torch_limit(const Key& target, const std::vector<Specifier>& limits);

/// "2.11" for "2.10" or "2.10.1".
std::string series_after(const std::string& torch);

/// Whether the situation could have some torch with this backend.
bool allows_backend(const Situation& situation, const Backend& backend);

}  // namespace provision
