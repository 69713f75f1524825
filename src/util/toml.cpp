#include "util/toml.h"

#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 64
// The library asserts on some malformed input that it goes on to report properly.
#define TOML_ASSERT(condition) static_cast<void>(0)
#ifdef NDEBUG
#undef NDEBUG
#endif
#include <toml++/toml.h>

#include "util/encoding.h"
#include "util/error.h"

namespace provision {
namespace {

constexpr size_t most_key_parts = 64;

/// Converts toml++'s positions, which count code points, to byte offsets.
class Offsets {
 public:
  explicit Offsets(std::string_view text) : text_(text) {
    bool ascii = true;
    for (size_t at = 0; at <= text.size(); ++at) {
      if (at < text.size() && text[at] != '\n') {
        ascii = ascii && static_cast<uint8_t>(text[at]) < 0x80;
        continue;
      }
      ascii_.push_back(std::exchange(ascii, true));
      starts_.push_back(at + 1);
    }
  }

  size_t of(const toml::source_position& position) const {
    if (position.line == 0 || position.line > ascii_.size()) return text_.size();
    size_t at = starts_[position.line - 1];
    if (ascii_[position.line - 1]) return std::min<size_t>(at + position.column - 1, text_.size());
    for (size_t column = 1; column < position.column && at < text_.size(); ++column) {
      ++at;
      while (at < text_.size() && (static_cast<uint8_t>(text_[at]) & 0xC0U) == 0x80) ++at;
    }
    return at;
  }

 private:
  std::string_view text_;
  std::vector<size_t> starts_{0};
  std::vector<bool> ascii_;
};

Toml convert(const toml::node& node, std::string_view text, const Offsets& offsets) {
  Toml value{.kind = Toml::Kind::other,
             .line = node.source().begin.line,
             .begin = offsets.of(node.source().begin),
             .end = offsets.of(node.source().end)};
  if (const auto* table = node.as_table()) {
    value.kind = Toml::Kind::table;
    value.is_inline = table->is_inline();
    for (const auto& [key, child] : *table) {
      Toml& item = value.items.emplace_back(convert(child, text, offsets));
      item.name = key.str();
      item.key_begin = offsets.of(key.source().begin);
    }
    std::ranges::sort(value.items,
                      [](const Toml& a, const Toml& b) { return a.key_begin < b.key_begin; });
  } else if (const auto* array = node.as_array()) {
    value.kind = Toml::Kind::array;
    for (const toml::node& child : *array) value.items.push_back(convert(child, text, offsets));
    value.is_inline = value.items.empty() || value.items[0].is_inline;
  } else if (const auto* string = node.as_string()) {
    value.kind = Toml::Kind::string;
    value.text = string->get();
  } else {
    value.text = trim(text.substr(value.begin, value.end - value.begin));
    if (const auto* integer = node.as_integer()) {
      value.kind = Toml::Kind::integer;
      value.number = integer->get();
    } else if (const auto* boolean = node.as_boolean()) {
      value.kind = Toml::Kind::boolean;
      value.number = boolean->get() ? 1 : 0;
    }
  }
  return value;
}

/// toml++ limits nested values but not dotted keys, on which it recurses too. Nor does it limit
/// their number, and each takes hundreds of bytes.
void cap_toml(std::string_view text, std::string_view file) {
  const size_t most_values = std::max<size_t>(1'500'000, text.size() / 12);
  size_t values = 0;
  size_t line = 1;
  size_t dots = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\n') {
      ++line;
      dots = 0;
      quote = 0;
    } else if (quote != 0) {
      if (c == '\\' && quote == '"') ++at;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '#') {
      quote = '\n';
    } else if (c == ',' || c == '=') {
      dots = 0;
      ++values;
    } else if (c == '[') {
      ++values;
    } else if (c == '.' && at > 0 && text[at - 1] != '.' && ++dots >= most_key_parts) {
      throw Error(
          Code::usage,
          fmt::format("{}:{}: keys nest deeper than the limit of {}", file, line, most_key_parts),
          "check that this is the right file");
    }
    if (values > most_values) {
      throw Error(
          Code::usage,
          fmt::format("{}:{}: it has more than the limit of {} values", file, line, most_values),
          "check that this is the right file");
    }
  }
}

std::string syntax_hint(std::string_view text, size_t line_number) {
  const Strings all = lines(text);
  const std::string line =
      line_number >= 1 && line_number <= all.size() ? all[line_number - 1] : "";
  if (lower(trim(text.substr(0, 100))).starts_with("<!doctype") ||
      trim(text.substr(0, 100)).starts_with("<html")) {
    return "this is an HTML page; use the link to the raw file";
  }
  if (line.starts_with("```")) return "remove the Markdown fence around the text";
  if (line.starts_with("<<<<<<<"))
    return "resolve the merge conflict there, unless `provision lock` can";
  if (has(line, "“") || has(line, "”") || has(line, "‘") || has(line, "’"))
    return "replace the curly quotes with straight ones";
  if (has(line, "\xC2\xA0") || has(line, "\xE2\x80\x8B"))
    return "that line holds a no-break or zero-width space; type it again";
  return "fix the TOML syntax there; text needs quotes, and a table may be defined only once";
}

std::string format_inline(const Toml& value) {
  if (value.is(Toml::Kind::string)) return toml_string(value.text);
  if (value.is(Toml::Kind::array))
    return fmt::format("[{}]", join(each_of(value.items, format_inline), ", "));
  if (!value.is(Toml::Kind::table)) return value.text;
  Strings fields;
  for (const Toml& item : value.items)
    fields.push_back(fmt::format("{} = {}", toml_key(item.name), format_inline(item)));
  return fmt::format("{{ {} }}", join(fields, ", "));
}

/// What stands below a table's header: its values, and then its tables.
std::pair<std::string, std::string> format_contents(const Toml& table, const std::string& path) {
  std::string values;
  std::string tables;
  for (const Toml& item : table.items) {
    if (item.is_inline) {
      values += fmt::format("{} = {}\n", toml_key(item.name), format_inline(item));
    } else {
      tables += format_toml(item, (path.empty() ? "" : path + ".") + toml_key(item.name));
    }
  }
  return {values, tables};
}

}  // namespace

std::string format_toml(const Toml& value, const std::string& path) {
  if (value.is(Toml::Kind::array)) {
    std::string text;
    for (const Toml& table : value.items) text += format_toml_item(table, path);
    return text;
  }
  const auto [values, tables] = format_contents(value, path);
  const bool needs_header = !path.empty() && (!values.empty() || tables.empty());
  return (needs_header ? fmt::format("\n[{}]\n", path) : "") + values + tables;
}

std::string format_toml_item(const Toml& table, const std::string& path) {
  const auto [values, tables] = format_contents(table, path);
  return fmt::format("\n[[{}]]\n{}{}", path, values, tables);
}

const Toml& Toml::operator[](std::string_view key) const {
  static const Toml absent;
  const Toml* found = kind == Kind::table ? find_named(items, key) : nullptr;
  return found == nullptr ? absent : *found;
}

Strings Toml::strings() const {
  if (kind == Kind::string) return {text};
  Strings result;
  for (const Toml& item : items) {
    if (kind == Kind::array && item.is(Kind::string)) result.push_back(item.text);
  }
  return result;
}

Toml parse_toml(std::string_view text, std::string_view file) {
  cap_toml(text, file);
  try {
    return convert(toml::parse(text), text, Offsets(text));
  } catch (const toml::parse_error& error) {
    const size_t line = error.source().begin.line;
    throw Error(Code::usage, fmt::format("{}:{}: {}", file, line, error.description()),
                syntax_hint(text, line));
  }
}

std::string toml_string(std::string_view text) {
  if (!is_utf8(text))
    throw Error(Code::usage, "TOML cannot hold text that is not UTF-8",
                "rename the file or retype the value");
  const auto escape = [](char32_t point) {
    return fmt::format("\\u{:04X}", static_cast<uint32_t>(point));
  };
  const std::string quoted = replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"");
  // A bare U+FEFF would be taken for a mark when the file is read.
  return fmt::format("\"{}\"",
                     replace_all(replace_controls(quoted, escape), byte_order_mark, "\\uFEFF"));
}

std::string toml_key(std::string_view text) {
  return is_word(text, "-_") ? std::string(text) : toml_string(text);
}

std::string toml_array(const Strings& items) {
  const Strings quoted = each_of(items, toml_string);
  return fmt::format("[{}]", join(quoted, ", "));
}

}  // namespace provision
