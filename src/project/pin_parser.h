#pragma once

#include "project/fields.h"
#include "project/pin.h"
#include "spec/requirement.h"

namespace provision {

/// The fields of a manifest's top level.
const Strings& top_level_fields();

/// Reads the `wheels` table.
std::vector<Pin> parse_pins(const Toml& wheels, Fields& fields);

/// Reads a `key` field, noting a problem if it is no key.
Key parse_key_field(const Toml& value, Fields& fields);
Requirements parse_requirements(const Toml& list, Fields& fields);
std::optional<Fingerprint> parse_fingerprint(const Toml& value, Fields& fields);

}  // namespace provision
