#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/containers.h"

namespace provision {

using Strings = std::vector<std::string>;

// ASCII only, whatever the locale.
constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_alpha(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool is_alnum(char c) {
  return is_digit(c) || is_alpha(c);
}
constexpr bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

bool all_digits(std::string_view text);
bool is_hex(std::string_view text, size_t length);
/// True if `text` is not empty and holds only letters, digits and characters of `extra`.
bool is_word(std::string_view text, std::string_view extra);
bool has(std::string_view text, std::string_view part);
/// `prefixes` are separated by spaces.
bool starts_with_any(std::string_view text, std::string_view prefixes);
std::optional<uint64_t> to_number(std::string_view text, int base = 10);

std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string trim(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
/// What precedes the first `separator`, or all of `text`.
std::string before(std::string_view text, std::string_view separator);
/// What follows the first `separator`, or nothing.
std::string after(std::string_view text, std::string_view separator);
/// What follows the last `separator`, or all of `text`.
std::string after_last(std::string_view text, char separator);

/// Keeps empty fields.
Strings split(std::string_view text, char separator);
/// Splits on any of `separators` and drops empty fields.
Strings words(std::string_view text, std::string_view separators = " \t\r\n");
/// Accepts LF and CRLF.
Strings lines(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);
/// "a, b, c and 4 more".
std::string join_some(const Strings& parts, size_t most);
std::string last_lines(std::string_view text, size_t count);
std::string indent(std::string_view text);
/// Columns padded to line up.
std::string format_columns(const std::vector<Strings>& rows);

bool glob_matches(const std::string& pattern, const std::string& text);
size_t edit_distance(std::string_view a, std::string_view b);
/// "; did you mean `x`?" if one of `known` is close to `typed`, else nothing.
std::string did_you_mean(std::string_view typed, const Strings& known);
std::string human_bytes(uint64_t bytes);
std::string counted(size_t count, std::string_view noun);
std::string shell_quote(std::string_view text);

}  // namespace provision
