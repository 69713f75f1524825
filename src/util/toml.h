#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.h"

namespace provision {

/// A parsed TOML value with its place in the text. This keeps toml++ inside one source file.
struct Toml {
  enum class Kind { absent, string, integer, boolean, array, table, other };

  Kind kind = Kind::absent;
  /// Its key in the table that holds it.
  std::string name;
  /// A string's value, or how any other scalar is written.
  std::string text;
  int64_t number = 0;
  /// An array's items, or a table's entries in the order of the text.
  std::vector<Toml> items;
  /// False for `[table]`, `[[array]]` and dotted keys.
  bool is_inline = true;
  size_t line = 0;
  /// Byte offsets of the value, or of a table's header, and of its key.
  size_t begin = 0;
  size_t end = 0;
  size_t key_begin = 0;

  explicit operator bool() const { return kind != Kind::absent; }
  bool is(Kind other) const { return kind == other; }
  /// An absent value if there is no such entry.
  const Toml& operator[](std::string_view key) const;
  /// An array's strings, or a lone string.
  Strings strings() const;
  bool is_true() const { return kind == Kind::boolean && number != 0; }
};

/// `text` must come from decode_text. A syntax error names `file` and the line.
Toml parse_toml(std::string_view text, std::string_view file);

std::string toml_string(std::string_view text);
std::string toml_key(std::string_view text);
std::string toml_array(const Strings& items);

/// A table, or an array of tables, under headers of this `path`, which is empty for a root. It has
/// none of the comments or the layout of the text that it was read from.
std::string format_toml(const Toml& value, const std::string& path);
/// One table of such an array.
std::string format_toml_item(const Toml& table, const std::string& path);

}  // namespace provision
