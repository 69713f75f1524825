#include "util/json.h"

#include "util/encoding.h"
#include "util/error.h"

namespace provision {
namespace {

/// A value takes a hundred times as much memory as its shortest text.
void cap_json(std::string_view text, std::string_view name) {
  constexpr size_t most_values = 2'000'000;
  constexpr int64_t most_levels = 1000;
  size_t values = 0;
  int64_t level = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quoted && c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '[' || c == '{') ++level;
    if (c == ']' || c == '}') --level;
    if (c == '[' || c == '{' || c == ',') ++values;
    if (values <= most_values && level <= most_levels) continue;
    throw Error(
        Code::network,
        fmt::format("{}:{}: it is past the limit of {} values or {} levels", name,
                    std::ranges::count(text.substr(0, at), '\n') + 1, most_values, most_levels),
        "check that this is the right address or file");
  }
}

}  // namespace

Json parse_json(std::string_view text, std::string_view name) {
  cap_json(text, name);
  Json value = Json::parse(text, nullptr, false);
  if (value.is_discarded()) value = nullptr;
  return value;
}

std::string dump_json(const Json& value, int indent) {
  // The library leaves DEL and the C1 controls as they are, and a terminal would obey them.
  const auto escape = [](char32_t point) {
    return point == '\n' ? "\n" : fmt::format("\\u{:04x}", static_cast<uint32_t>(point));
  };
  return replace_controls(value.dump(indent, ' ', false, Json::error_handler_t::replace), escape);
}

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::string text_of(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

uint64_t number_of(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_number_integer() ? value.get<uint64_t>() : 0;
}

bool flag_of(const Json& object, const char* key) {
  return member(object, key) == true;
}

Strings strings_of(const Json& object, const char* key) {
  Strings result;
  for (const Json& item : member(object, key)) {
    if (item.is_string()) result.push_back(item.get<std::string>());
  }
  return result;
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace provision
