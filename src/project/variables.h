#pragma once

// The `env` tables of a manifest.

#include "project/fields.h"
#include "util/environ.h"

namespace provision {

/// Why `run` and `activate` cannot set a variable of this name; empty if they can.
std::string variable_name_problem(const std::string& name);

Variables parse_variables(const Toml& table, Fields& fields);

}  // namespace provision
