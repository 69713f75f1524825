#pragma once

#include "project/foreign_package.h"

namespace provision {

/// The packages that a pixi.lock has for Linux. A conda package counts under its own name, since
/// pixi lets it stand in for PyPI's.
std::vector<ForeignPackage> parse_pixi_lock(const std::string& text, const std::string& name);

}  // namespace provision
