#pragma once

#include <map>

#include "project/fields.h"
#include "spec/requirement.h"

namespace provision {

/// A `[build.NAME]` table.
struct BuildSpec {
  std::string name;
  /// A requirement, an sdist URL, a git URL or a path.
  std::string source;
  std::string sha256;
  std::map<std::string, std::string> variables;
  Requirements requirements;
  /// Each takes the place of the project's own build requirement of its name.
  Requirements overrides;
};

std::vector<BuildSpec> parse_builds(const Toml& builds, Fields& fields);

}  // namespace provision
