#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "util/text.h"

namespace provision {

/// Reads a string from left to right, for the small hand-written parsers.
struct Cursor {
  std::string_view rest;

  bool done() const { return rest.empty(); }
  char peek(size_t ahead = 0) const { return ahead < rest.size() ? rest[ahead] : '\0'; }
  void skip_spaces() { take_while(is_space); }

  bool accept(std::string_view token) {
    if (!rest.starts_with(token)) return false;
    rest.remove_prefix(token.size());
    return true;
  }

  /// The first of `tokens` that comes next, or nothing.
  std::string_view accept_any(std::initializer_list<std::string_view> tokens) {
    for (const std::string_view token : tokens) {
      if (accept(token)) return token;
    }
    return {};
  }

  template <class Predicate>
  std::string take_while(Predicate predicate) {
    size_t length = 0;
    while (length < rest.size() && predicate(rest[length])) ++length;
    std::string taken(rest.substr(0, length));
    rest.remove_prefix(length);
    return taken;
  }

  /// Digits joined by dots, such as "12.8".
  std::string take_dotted() {
    std::string taken = take_while(is_digit);
    while (!taken.empty() && peek() == '.' && is_digit(peek(1))) {
      accept(".");
      taken.append(".").append(take_while(is_digit));
    }
    return taken;
  }
};

}  // namespace provision
