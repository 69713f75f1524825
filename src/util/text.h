#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

bool glob_matches(const std::string& pattern, const std::string& text);
/// "; did you mean `x`?" if one of `known` is close to `typed`, else nothing.
std::string did_you_mean(std::string_view typed, const Strings& known);
std::string human_bytes(uint64_t bytes);
std::string counted(size_t count, std::string_view noun);
std::string shell_quote(std::string_view text);

template <class Range, class Value>
bool includes(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class Range, class Predicate>
bool any_of(const Range& range, Predicate predicate) {
  return std::any_of(std::begin(range), std::end(range), predicate);
}

template <class Range, class Predicate>
bool all_of(const Range& range, Predicate predicate) {
  return std::all_of(std::begin(range), std::end(range), predicate);
}

/// The first element whose `name` member is `name`, or null.
template <class Range>
auto* find_named(Range& range, std::string_view name) {
  const auto found =
      std::find_if(range.begin(), range.end(), [&](auto& item) { return item.name == name; });
  return found == range.end() ? nullptr : &*found;
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

template <class T>
void add_unique(std::vector<T>& to, const std::type_identity_t<T>& value) {
  if (!includes(to, value)) to.push_back(value);
}

template <class T>
void sort_unique(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace provision
