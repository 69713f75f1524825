#include "project/manifest_editor.h"

#include "util/encoding.h"

namespace provision {
namespace {

std::string source_field(const Pin& pin) {
  if (!pin.url.empty()) return "url = " + toml_string(pin.url);
  return pin.path.empty() ? "version = " + toml_string(pin.version)
                          : "path = " + toml_string(pin.path);
}

Strings fields_of(const Pin& pin) {
  Strings fields{"key = " + toml_string(pin.key.str()), source_field(pin),
                 "sha256 = " + toml_string(pin.sha256)};
  if (pin.optional) fields.emplace_back("optional = true");
  if (!pin.deps) fields.emplace_back("deps = false");
  if (pin.overrides) fields.emplace_back("override = true");
  return fields;
}

/// The pins' tables in the order of Manifest::pins, each with its package's entry.
std::vector<std::pair<const Toml*, const Toml*>> pin_tables(const Toml& root) {
  std::vector<std::pair<const Toml*, const Toml*>> tables;
  for (const Toml& package : root["wheels"].items) {
    if (!package.is(Toml::Kind::array)) tables.emplace_back(&package, &package);
    for (const Toml& build : package.items) {
      if (package.is(Toml::Kind::array)) tables.emplace_back(&package, &build);
    }
  }
  return tables;
}

size_t last_offset(const Toml& value) {
  size_t end = value.end;
  for (const Toml& item : value.items) end = std::max(end, last_offset(item));
  return end;
}

}  // namespace

ManifestEditor::ManifestEditor(std::string_view bytes, std::string name)
    : text_(decode_text(bytes, name)),
      name_(std::move(name)),
      crlf_(has(bytes, "\r")),
      bom_(bytes.starts_with("\xEF\xBB\xBF")) {
  manifest();
  if (!text_.empty() && !text_.ends_with('\n')) text_ += '\n';
}

size_t ManifestEditor::line_start(size_t at) const {
  return at == 0 ? 0 : text_.rfind('\n', at - 1) + 1;
}

size_t ManifestEditor::line_end(size_t at) const {
  return std::min(text_.find('\n', at), text_.size() - 1) + 1;
}

void ManifestEditor::append_block(const std::string& block) {
  text_ += (text_.empty() || text_.ends_with("\n\n") ? "" : "\n") + block;
}

void ManifestEditor::insert_item(const Toml& array, const std::string& item) {
  const size_t close = array.end - 1;
  const size_t last = array.items.empty() ? array.begin + 1 : array.items.back().end;
  const size_t own_line = line_start(close);
  if (own_line <= last) {
    text_.insert(last, array.items.empty() ? item : ", " + item);
    return;
  }
  const size_t model = array.items.empty() ? own_line : line_start(array.items.back().begin);
  const std::string margin = text_.substr(model, text_.find_first_not_of(" \t", model) - model);
  text_.insert(own_line, fmt::format("{}{},\n", margin.empty() ? "  " : margin, item));
  bool comma = array.items.empty();
  for (const std::string& line : lines(text_.substr(last, own_line - last)))
    comma = comma || has(before(line, "#"), ",");
  if (!comma) text_.insert(last, ",");
}

void ManifestEditor::erase_item(size_t begin, size_t end) {
  size_t next = text_.find_first_not_of(" \t", end);
  const bool comma = text_[next] == ',';
  if (comma) next = text_.find_first_not_of(" \t", next + 1);
  const size_t previous = text_.find_last_not_of(" \t", begin - 1);
  if (!comma && text_[previous] == ',') {
    text_.erase(previous, end - previous);
  } else if (text_[previous] == '\n' && text_[next] == '\n') {
    text_.erase(previous, next - previous);
  } else {
    text_.erase(begin, next - begin);
  }
}

void ManifestEditor::add_to_list(const std::string& key, const std::string& value) {
  const Toml document = root();
  const Toml& list = document[key];
  if (includes(list.strings(), value)) return;
  if (list.is(Toml::Kind::array)) {
    insert_item(list, toml_string(value));
  } else if (list) {
    text_.replace(list.begin, list.end - list.begin, toml_array({list.text, value}));
  } else {
    // After the last top-level value, or else above the first table and its comment.
    size_t after_values = 0;
    size_t first_table = text_.size();
    for (const Toml& item : document.items) {
      if (item.is_inline) after_values = std::max(after_values, line_end(item.end));
      if (!item.is_inline) first_table = std::min(first_table, line_start(item.key_begin));
    }
    const bool above_table = after_values == 0 && first_table < text_.size();
    while (above_table && first_table > 0 && text_[line_start(first_table - 1)] == '#' &&
           text_[line_start(first_table - 1) + 1] != ':') {
      first_table = line_start(first_table - 1);
    }
    text_.insert(after_values == 0 ? first_table : after_values,
                 fmt::format("{} = {}\n{}", key, toml_array({value}), above_table ? "\n" : ""));
  }
}

ManifestEditor::Change ManifestEditor::put_requirement(const Requirement& requirement,
                                                       const std::string& text) {
  const Toml document = root();
  for (const Toml& item : document["requires"].items) {
    const auto old = Requirement::parse(item.text);
    if (!old || old->name != requirement.name || old->marker != requirement.marker) continue;
    if (old->str() == requirement.str()) return Change::none;
    text_.replace(item.begin, item.end - item.begin, toml_string(text));
    return Change::replaced;
  }
  add_to_list("requires", text);
  return Change::added;
}

void ManifestEditor::add_pin(const Pin& pin) {
  const Toml document = root();
  const Toml& wheels = document["wheels"];
  const auto same_package = [&](const Toml& item) { return normalize_name(item.name) == pin.name; };
  const auto found = std::find_if(wheels.items.begin(), wheels.items.end(), same_package);
  const std::string item = fmt::format("{{ {} }}", join(fields_of(pin), ", "));
  const auto block = [&](const std::string& name) {
    return fmt::format("[[wheels.{}]]\n{}\n", toml_key(name), join(fields_of(pin), "\n"));
  };
  if (found == wheels.items.end() && wheels && wheels.is_inline) {
    text_.insert(wheels.begin + 1, fmt::format(" {} = {}{}", toml_key(pin.name), item,
                                               wheels.items.empty() ? " " : ","));
  } else if (found == wheels.items.end()) {
    append_block(block(pin.name));
  } else if (found->is_inline && found->is(Toml::Kind::array)) {
    insert_item(*found, item);
  } else if (found->is_inline) {
    text_.replace(found->begin, found->end - found->begin,
                  fmt::format("[\n  {},\n  {},\n]",
                              text_.substr(found->begin, found->end - found->begin), item));
  } else if (text_[found->begin] == '[') {
    text_.insert(line_end(last_offset(*found)), "\n" + block(found->name));
    if (found->is(Toml::Kind::table)) text_.insert(found->end, "]").insert(found->begin, "[");
  } else {
    throw Error(
        Code::usage,
        fmt::format("{}:{}: {} is written with dotted keys, which cannot hold a second build",
                    name_, found->line, pin.name),
        fmt::format("write it as a [[wheels.{}]] table", pin.name));
  }
}

void ManifestEditor::replace_pin(size_t index, const Pin& pin) {
  const bool same_bytes = manifest().pins[index].sha256 == pin.sha256;
  const auto rewrite = [&](const Strings& names, const std::string& field) {
    const Toml document = root();
    const Toml& table = *pin_tables(document)[index].second;
    for (const Toml& old : table.items) {
      if (!includes(names, old.name)) continue;
      text_.replace(old.key_begin, old.end - old.key_begin, field);
      return;
    }
    const Toml& first = table.items.front();
    const size_t start = line_start(first.key_begin);
    // The margin repeats the prefix of dotted keys.
    text_.insert(table.is_inline ? first.end : line_end(first.end),
                 table.is_inline ? ", " + field
                                 : text_.substr(start, first.key_begin - start) + field + "\n");
  };
  if (!same_bytes && !manifest().pins[index].mirrors.empty()) rewrite({"mirrors"}, "mirrors = []");
  rewrite({"url", "path", "version"}, source_field(pin));
  for (const std::string& field : fields_of(pin)) {
    if (field != source_field(pin)) rewrite({before(field, " ")}, field);
  }
}

ManifestEditor::Change ManifestEditor::put_pin(const Pin& pin) {
  const std::vector<Pin> pins = manifest().pins;
  const auto same_key = [&](const Pin& old) {
    return old.name == pin.name && old.key == pin.key &&
           old.tags.abi3_python() == pin.tags.abi3_python();
  };
  // The same file under a key that it could also have: the key is being corrected.
  const auto same_file = [&](const Pin& old) {
    return old.name == pin.name && old.sha256 == pin.sha256 && misfit(old.key, pin.key).empty();
  };
  auto found = std::find_if(pins.begin(), pins.end(), same_key);
  if (found == pins.end()) found = std::find_if(pins.begin(), pins.end(), same_file);
  if (found == pins.end()) {
    add_pin(pin);
    return Change::added;
  }
  const bool new_flags = (pin.optional && !found->optional) ||
                         (pin.overrides && !found->overrides) || (!pin.deps && found->deps);
  if (same_key(*found) && found->sha256 == pin.sha256 &&
      source_field(*found) == source_field(pin) && !new_flags)
    return Change::none;
  replace_pin(static_cast<size_t>(found - pins.begin()), pin);
  return Change::replaced;
}

void ManifestEditor::erase_pin(size_t index) {
  const Toml document = root();
  const auto [package, table] = pin_tables(document)[index];
  if (package->is_inline && package->is(Toml::Kind::array) && package->items.size() > 1) {
    erase_item(table->begin, table->end);
  } else if (document["wheels"].is_inline) {
    erase_item(package->key_begin, package->end);
  } else if (package->is_inline || text_[table->begin] == '[') {
    const Toml& whole = package->is_inline ? *package : *table;
    size_t begin = line_start(package->is_inline ? package->key_begin : table->begin);
    const size_t end = line_end(last_offset(whole));
    if (!package->is_inline && begin >= 2 && text_[begin - 2] == '\n') --begin;
    text_.erase(begin, end - begin);
  } else {
    for (size_t i = table->items.size(); i-- > 0;) {
      const size_t begin = line_start(table->items[i].key_begin);
      text_.erase(begin, line_end(last_offset(table->items[i])) - begin);
    }
  }
}

size_t ManifestEditor::erase_from_list(const std::function<Toml(const Toml&)>& list,
                                       const std::string& package) {
  const Toml value = list(root());
  const auto names_it = [&](const Toml& item) {
    return item.is(Toml::Kind::string) &&
           Requirement::parse(item.text).value_or(Requirement{}).name == package;
  };
  if (names_it(value)) {
    text_.replace(value.begin, value.end - value.begin, "[]");
    return 1;
  }
  size_t erased = 0;
  for (size_t i = value.items.size(); i-- > 0;) {
    if (!names_it(value.items[i])) continue;
    erase_item(value.items[i].begin, value.items[i].end);
    ++erased;
  }
  return erased;
}

size_t ManifestEditor::remove(const std::string& package, const std::optional<Key>& key) {
  const Manifest old = manifest();
  size_t removed = 0;
  bool still_pinned = find_named(old.builds, package) != nullptr;
  for (size_t i = old.pins.size(); i-- > 0;) {
    if (old.pins[i].name != package) continue;
    Key wanted = key.value_or(Key{});
    wanted.fill_from(old.pins[i].key);
    still_pinned = still_pinned || wanted != old.pins[i].key;
    if (wanted != old.pins[i].key) continue;
    erase_pin(i);
    ++removed;
  }
  if (!key)
    removed += erase_from_list([](const Toml& document) { return document["requires"]; }, package);
  for (size_t i = 0; i < old.rows.size(); ++i) {
    if (!key)
      removed += erase_from_list(
          [&](const Toml& document) { return document["row"].items[i]["requires"]; }, package);
    if (!still_pinned)
      erase_from_list([&](const Toml& document) { return document["row"].items[i]["without"]; },
                      package);
  }
  return removed;
}

std::string ManifestEditor::bytes() const {
  return (bom_ ? "\xEF\xBB\xBF" : "") + (crlf_ ? replace_all(text_, "\n", "\r\n") : text_);
}

void ManifestEditor::save(const fs::path& path) const {
  try {
    manifest();
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("the change would make the manifest invalid, so it was not made: {}",
                            error.what()),
                "give the build its own key with --key");
  }
  write_atomically(path, bytes());
}

std::string manifest_template(const std::string& schema) {
  return fmt::format(R"(#:schema {}
# Pin a wheel with `provision add URL`, then install everything with `provision apply`.
format = {}

# Ordinary index packages, for every row. torch comes from the pins' keys.
requires = []

# Rows are derived from the pins. To choose them yourself, best first:
#
#   [[row]]
#   name = "hopper"
#   key = "torch2.10.0+cu128-py3.12-sm90"
)",
                     schema, Manifest::format);
}

}  // namespace provision
