#include "spec/requirement.h"

#include <fmt/format.h>

#include "util/cursor.h"

namespace provision {

std::optional<Requirement> Requirement::parse(std::string_view text) {
  Cursor cursor{text};
  cursor.skip_spaces();
  const std::string name =
      cursor.take_while([](char c) { return is_alnum(c) || c == '-' || c == '_' || c == '.'; });
  if (!is_valid_name(name)) return std::nullopt;
  Requirement requirement{.name = normalize_name(name)};
  cursor.skip_spaces();
  if (cursor.accept("[")) {
    for (const std::string& extra :
         words(cursor.take_while([](char c) { return c != ']'; }), ", \t")) {
      if (!is_valid_name(extra)) return std::nullopt;
      requirement.extras.push_back(normalize_name(extra));
    }
    if (!cursor.accept("]")) return std::nullopt;
    sort_unique(requirement.extras);
    cursor.skip_spaces();
  }
  if (cursor.accept("@")) {
    cursor.skip_spaces();
    requirement.url = cursor.take_while([](char c) { return !is_space(c); });
    if (requirement.url.ends_with(';')) {
      requirement.url.pop_back();
      cursor.rest = text.substr(text.size() - cursor.rest.size() - 1);
    }
    if (requirement.url.empty()) return std::nullopt;
    cursor.skip_spaces();
  } else {
    std::string versions = trim(cursor.take_while([](char c) { return c != ';'; }));
    if (versions.starts_with('(') && versions.ends_with(')'))
      versions = versions.substr(1, versions.size() - 2);
    const auto specifier = Specifier::parse(versions);
    if (!specifier) return std::nullopt;
    requirement.specifier = *specifier;
  }
  if (cursor.done()) return requirement;
  if (!cursor.accept(";")) return std::nullopt;
  requirement.marker = trim(cursor.rest);
  static const MarkerValues any_values = marker_values({3, 0}, "");
  if (requirement.marker.empty() || has(requirement.marker, "\n") ||
      !evaluate_marker(requirement.marker, any_values))
    return std::nullopt;
  return requirement;
}

bool Requirement::applies(const MarkerValues& values, const Strings& with_extras) const {
  const auto holds = [&](const std::string& extra) {
    return evaluate_marker(marker, values, extra).value_or(false);
  };
  return holds("") || std::ranges::any_of(with_extras, holds);
}

std::string Requirement::str() const {
  std::string text = name;
  if (!extras.empty()) text += fmt::format("[{}]", join(extras, ","));
  text += url.empty() ? specifier.str() : fmt::format(" @ {}", url);
  return marker.empty() ? text : fmt::format("{} ; {}", text, marker);
}

std::string both_markers(const std::string& first, const std::string& second) {
  if (first.empty() || second.empty()) return first + second;
  return fmt::format("({}) and ({})", first, second);
}

Requirement both_of(Requirement first, const Requirement& second) {
  append(first.extras, second.extras);
  sort_unique(first.extras);
  if (first.url.empty()) first.url = second.url;
  Strings clauses = words(first.specifier.str(), ",");
  for (const std::string& clause : words(second.specifier.str(), ",")) add_unique(clauses, clause);
  first.specifier = Specifier::parse(join(clauses, ",")).value_or(first.specifier);
  return first;
}

}  // namespace provision
