#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "util/text.h"

namespace provision {

using Json = nlohmann::json;

/// Null if `text` is not JSON. Throws if it is past the limits, with `name` and the line.
Json parse_json(std::string_view text, std::string_view name = "the JSON");
/// Never throws on bytes that are not UTF-8.
std::string dump_json(const Json& value, int indent = 2);

// Lenient readers for JSON that others wrote: a missing or mistyped field reads as empty.
const Json& member(const Json& object, const char* key);
std::string text_of(const Json& object, const char* key);
uint64_t number_of(const Json& object, const char* key);
bool flag_of(const Json& object, const char* key);
Strings strings_of(const Json& object, const char* key);

Json text_or_null(const std::string& text);

}  // namespace provision
