#include "project/toml_edits.h"

#include <fmt/format.h>

#include <set>

namespace provision {
namespace {

size_t last_offset(const Toml& value) {
  size_t end = value.end;
  for (const Toml& item : value.items) end = std::max(end, last_offset(item));
  return end;
}

}  // namespace

std::string list_text(const Strings& values, TomlEdits::Layout layout) {
  if (layout == TomlEdits::Layout::compact || values.size() < 2) return toml_array(values);
  std::string text = "[\n";
  for (const std::string& value : values) text += fmt::format("  {},\n", toml_string(value));
  return text + "]";
}

size_t TomlEdits::line_start(size_t at) const {
  return at == 0 ? 0 : text_.rfind('\n', at - 1) + 1;
}

size_t TomlEdits::line_end(size_t at) const {
  return std::min(text_.find('\n', at), text_.size() - 1) + 1;
}

void TomlEdits::insert(size_t at, std::string text) {
  splices_.push_back({at, at, std::move(text)});
}

void TomlEdits::replace(size_t begin, size_t end, std::string text) {
  splices_.push_back({begin, end, std::move(text)});
}

void TomlEdits::insert_lines(size_t at, const std::string& lines) {
  const bool first_at_end = at == text_.size() && !std::exchange(extended_, true);
  const bool unfinished_line = first_at_end && !text_.empty() && !text_.ends_with('\n');
  insert(at, unfinished_line ? "\n" + lines : lines);
}

void TomlEdits::insert_below(const Toml& value, const std::string& lines) {
  insert_lines(line_end(last_offset(value)), lines);
}

void TomlEdits::append_block(const std::string& block) {
  const bool set_apart = !extended_ && (text_.empty() || text_.ends_with("\n\n"));
  insert_lines(text_.size(), set_apart ? block : "\n" + block);
}

void TomlEdits::append_items(const Toml& array, const Strings& items) {
  const bool empty = array.items.empty();
  const size_t last = empty ? array.begin + 1 : array.items.back().end;
  const size_t closing_line = line_start(array.end - 1);
  if (closing_line <= last) {
    insert(last, (empty ? "" : ", ") + join(items, ", "));
    return;
  }
  const bool has_comma =
      std::ranges::any_of(lines(text_.substr(last, closing_line - last)),
                          [](const std::string& line) { return has(before(line, "#"), ","); });
  if (!empty && !has_comma) insert(last, ",");
  const size_t model = empty ? closing_line : line_start(array.items.back().begin);
  const std::string_view margin =
      text_.substr(model, text_.find_first_not_of(" \t", model) - model);
  for (const std::string& item : items)
    insert(closing_line, fmt::format("{}{},\n", margin.empty() ? "  " : margin, item));
}

void TomlEdits::insert_items(const Toml& array, const Strings& items) {
  const auto sort_key = [](std::string_view text) {
    return replace_all(before(lower(text.substr(1)), text.substr(0, 1)), "_", "-");
  };
  const auto key_of = [&](const Toml& item) {
    return sort_key(text_.substr(item.begin, item.end - item.begin));
  };
  const bool is_sorted = array.strings().size() == array.items.size() &&
                         std::ranges::is_sorted(array.items, {}, key_of);
  Strings last;
  for (const std::string& item : items) {
    const auto next = is_sorted ? std::ranges::upper_bound(array.items, sort_key(item), {}, key_of)
                                : array.items.end();
    if (next == array.items.end()) {
      last.push_back(item);
    } else {
      insert_before(*next, item);
    }
  }
  if (!last.empty()) append_items(array, last);
}

void TomlEdits::insert_before(const Toml& item, const std::string& text) {
  size_t start = line_start(item.begin);
  const std::string_view margin = text_.substr(start, item.begin - start);
  if (!trim(margin).empty()) {
    insert(item.begin, text + ", ");
    return;
  }
  // The comment above an item belongs to it.
  while (trim(text_.substr(line_start(start - 1), start - line_start(start - 1))).starts_with('#'))
    start = line_start(start - 1);
  insert(start, fmt::format("{}{},\n", margin, text));
}

void TomlEdits::add_value(const Toml& root, const std::string& line) {
  size_t after_values = 0;
  size_t first_table = text_.size();
  for (const Toml& item : root.items) {
    if (item.is_inline) after_values = std::max(after_values, line_end(item.end));
    if (!item.is_inline) first_table = std::min(first_table, line_start(item.key_begin));
  }
  if (after_values > 0 || first_table == text_.size()) {
    insert_lines(after_values > 0 ? after_values : text_.size(), line);
    return;
  }
  // The comment above a table belongs to it, but `#:schema` must stay first.
  while (first_table > 0) {
    const std::string_view above = text_.substr(line_start(first_table - 1));
    if (!above.starts_with('#') || above.starts_with("#:")) break;
    first_table = line_start(first_table - 1);
  }
  insert(first_table, line + "\n");
}

void TomlEdits::add_to_list(const Toml& table, const std::string& key, const Strings& values,
                            Layout layout) {
  const Toml& list = table[key];
  Strings all = list.strings();
  std::set<std::string> present(all.begin(), all.end());
  Strings items;
  for (const std::string& value : values) {
    if (!present.insert(value).second) continue;
    all.push_back(value);
    items.push_back(toml_string(value));
  }
  if (items.empty()) return;
  if (!list) {
    add_value(table, fmt::format("{} = {}\n", key, list_text(all, layout)));
    return;
  }
  const bool is_one_line = line_start(list.end - 1) <= list.begin;
  if (is_one_line && layout == Layout::one_a_line) {
    replace(list.begin, list.end, list_text(all, layout));
  } else if (list.is(Toml::Kind::array)) {
    append_items(list, items);
  } else {
    insert(list.begin, "[");
    insert(list.end, fmt::format(", {}]", join(items, ", ")));
  }
}

void TomlEdits::add_field(const Toml& table, const std::string& field) {
  const Toml* last = nullptr;
  for (const Toml& item : table.items) {
    if (item.is_inline) last = &item;
  }
  if (table.is_inline) {
    insert(last == nullptr ? table.begin + 1 : last->end, last == nullptr ? field : ", " + field);
  } else if (last == nullptr) {
    insert_lines(line_end(table.begin), field + "\n");
  } else {
    // The margin repeats the prefix of dotted keys.
    const size_t start = line_start(last->key_begin);
    insert_below(*last, fmt::format("{}{}\n", text_.substr(start, last->key_begin - start), field));
  }
}

void TomlEdits::add_fields(const Toml& root, const std::string& table, const Strings& fields) {
  if (fields.empty()) return;
  if (!root[table]) {
    append_block(fmt::format("[{}]\n{}\n", table, join(fields, "\n")));
  } else if (root[table].is_inline) {
    add_field(root[table], join(fields, ", "));
  } else {
    for (const std::string& field : fields) add_field(root[table], field);
  }
}

void TomlEdits::erase_from_list(const Toml& list,
                                const std::function<bool(const std::string&)>& goes) {
  if (list.is(Toml::Kind::string) && goes(list.text)) replace(list.begin, list.end, "[]");
  if (!list.is(Toml::Kind::array)) return;
  std::vector<const Toml*> leaving;
  for (const Toml& item : list.items) {
    if (goes(item.text)) leaving.push_back(&item);
  }
  erase_items(leaving);
}

void TomlEdits::set_field(const Toml& table, const Strings& names, const std::string& field) {
  for (const Toml& old : table.items) {
    if (!includes(names, old.name)) continue;
    replace(old.key_begin, old.end, field);
    return;
  }
  const Toml& first = table.items.front();
  if (table.is_inline) {
    insert(first.end, ", " + field);
    return;
  }
  // The margin repeats the prefix of dotted keys.
  const size_t start = line_start(first.key_begin);
  insert_below(first, fmt::format("{}{}\n", text_.substr(start, first.key_begin - start), field));
}

size_t TomlEdits::comma_below(size_t at) const {
  while (at < text_.size()) {
    const auto erased = std::ranges::find_if(splices_, [&](const TextFile::Splice& splice) {
      return splice.begin <= at && at < splice.end;
    });
    if (erased != splices_.end()) {
      at = erased->end;
    } else if (text_[at] == '#') {
      at = text_.find('\n', at);
    } else if (is_space(text_[at])) {
      ++at;
    } else {
      return text_[at] == ',' ? at : std::string::npos;
    }
  }
  return std::string::npos;
}

void TomlEdits::erase_items(const std::vector<const Toml*>& items) {
  // From the last, which may take the comma before it along.
  size_t erased_from = text_.size();
  for (auto at = items.rbegin(); at != items.rend(); ++at) {
    const Toml& item = **at;
    size_t begin = item.name.empty() ? item.begin : item.key_begin;
    size_t end = text_.find_first_not_of(" \t", item.end);
    const bool has_comma = text_[end] == ',' && end < erased_from;
    if (has_comma) end = text_.find_first_not_of(" \t", end + 1);
    const size_t previous = text_.find_last_not_of(" \t", begin - 1);
    if (!has_comma && text_[previous] == ',') {
      begin = previous;
      end = item.end;
    } else if (const size_t comma = has_comma ? std::string::npos : comma_below(item.end);
               comma != std::string::npos) {
      replace(comma, comma + 1, " ");
    }
    const size_t above = text_.find_last_not_of(" \t", begin - 1);
    if (text_[above] == '\n' && text_[end] == '\n') begin = above;
    replace(begin, std::min(end, erased_from), "");
    erased_from = begin;
  }
}

void TomlEdits::erase_field(const Toml& field) {
  replace(line_start(field.key_begin), line_end(last_offset(field)), "");
}

void TomlEdits::erase_block(const Toml& table) {
  size_t begin = line_start(table.begin);
  if (begin >= 2 && text_[begin - 2] == '\n') --begin;
  replace(begin, line_end(last_offset(table)), "");
}

}  // namespace provision
