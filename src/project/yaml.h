#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

namespace provision {

/// The documents of a YAML file. Throws a usage error with the line if it is not valid, or would
/// have more than `most_values` once its aliases are followed.
std::vector<YAML::Node> parse_yaml(const std::string& text, const std::string& name,
                                   uint64_t most_values);

}  // namespace provision
