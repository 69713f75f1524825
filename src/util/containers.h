#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <string_view>
#include <vector>

namespace provision {

template <class Range, class Value>
bool includes(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

/// The first element whose `name` member is `name`, or null.
template <class Range>
auto* find_named(Range& range, std::string_view name) {
  const auto found = std::ranges::find_if(range, [&](auto& item) { return item.name == name; });
  return found == range.end() ? nullptr : &*found;
}

template <class T, class Test>
std::vector<T> those(std::vector<T> items, const Test& holds) {
  std::erase_if(items, std::not_fn(holds));
  return items;
}

/// A field of each item, or what a function gives for it.
template <class Range, class Field>
auto each_of(const Range& range, const Field& field) {
  std::vector<std::decay_t<decltype(std::invoke(field, *std::begin(range)))>> values;
  for (const auto& item : range) values.push_back(std::invoke(field, item));
  return values;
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
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace provision
