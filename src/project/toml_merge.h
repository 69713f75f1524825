#pragma once

#include "util/conflict_marks.h"

namespace provision {

/// Our side of a TOML file, with what their side has changed since `base`: the strings that it has
/// added to lists or taken out, and the fields and tables that it has added. Throws if it takes a
/// person, as when both have changed one value or one package's requirement, or if a comment would
/// be lost.
std::string merge_toml(const MergeSides& sides, const std::string& base, const std::string& name);

}  // namespace provision
