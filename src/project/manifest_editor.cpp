#include "project/manifest_editor.h"

#include "util/error.h"

namespace provision {
namespace {

bool names_pin(const ManifestEditor::Removal& removal, const Pin& pin) {
  if (!removal.sha256.empty()) return removal.sha256 == pin.sha256 && removal.key == pin.key;
  Key wanted = removal.key.value_or(Key{});
  wanted.fill_from(pin.key);
  return wanted == pin.key;
}

}  // namespace

ManifestEditor::ManifestEditor(std::string_view bytes, std::string name)
    : name_(std::move(name)),
      file_(bytes, name_),
      manifest_(Manifest::parse(bytes, name_)),
      root_(parse_toml(file_.text(), name_)) {}

void ManifestEditor::apply(const TomlEdits& edits) {
  if (edits.splices().empty()) return;
  file_.apply(edits.splices());
  try {
    manifest_ = Manifest::parse(file_.bytes(), name_);
  } catch (const Error& error) {
    throw Error(
        error.code(),
        fmt::format("the change would make the manifest invalid, so it was not made: {}",
                    error.what()),
        "if two builds clash, give one its own key with --key; otherwise edit the file by hand");
  }
  root_ = parse_toml(file_.text(), name_);
}

std::vector<Change> ManifestEditor::put_pins(const std::vector<Pin>& pins) {
  TomlEdits edits(file_.text());
  std::vector<Change> changes = provision::put_pins(pins, root_, manifest_, edits);
  apply(edits);
  return changes;
}

std::pair<const Toml&, std::string> ManifestEditor::place_of(const Scope& scope) const {
  if (scope.is_whole()) return {root_, "requires"};
  if (scope.kind == Scope::Kind::row)
    return {root_["row"].items.at(&manifest_.require_row(scope.name) - manifest_.rows.data()),
            "requires"};
  for (const Toml& group : root_["groups"].items) {
    if (normalize_name(group.name) == scope.name) return {root_["groups"], group.name};
  }
  return {root_["groups"], scope.name};
}

void ManifestEditor::add_requirements(const Strings& texts, const Scope& scope,
                                      TomlEdits::Layout layout) {
  if (texts.empty()) return;
  const auto [table, key] = place_of(scope);
  const std::string field = fmt::format("{} = {}", toml_key(key), list_text(texts, layout));
  TomlEdits edits(file_.text());
  if (table[key] || scope.is_whole()) {
    edits.add_to_list(table, key, texts, layout);
  } else if (scope.kind == Scope::Kind::row) {
    edits.add_field(table, field);
  } else {
    edits.add_fields(root_, "groups", {field});
  }
  apply(edits);
}

std::vector<Change> ManifestEditor::put_requirements(
    const std::vector<WrittenRequirement>& requirements, const Scope& scope,
    TomlEdits::Layout layout) {
  const auto [table, key] = place_of(scope);
  TomlEdits edits(file_.text());
  const PutRequirements result = replace_requirements(table[key], requirements, edits);
  apply(edits);
  add_requirements(result.added, scope, layout);
  return result.changes;
}

void ManifestEditor::add_to_list(const std::string& key, const Strings& values,
                                 TomlEdits::Layout layout) {
  TomlEdits edits(file_.text());
  edits.add_to_list(root_, key, values, layout);
  apply(edits);
}

void ManifestEditor::remove_from_list(const std::string& key, const Requirements& requirements) {
  const Strings leaving = each_of(requirements, &Requirement::str);
  TomlEdits edits(file_.text());
  edits.erase_from_list(root_[key], [&](const std::string& text) {
    return includes(leaving, Requirement::parse(text).value_or(Requirement{}).str());
  });
  apply(edits);
}

void ManifestEditor::set_text(const std::string& key, const std::string& value) {
  TomlEdits edits(file_.text());
  if (const Toml& old = root_[key]) {
    edits.replace(old.begin, old.end, toml_string(value));
  } else {
    edits.add_value(root_, fmt::format("{} = {}\n", key, toml_string(value)));
  }
  apply(edits);
}

void ManifestEditor::add_variables(const Variables& variables) {
  Strings fields;
  for (const auto& [name, value] : variables)
    fields.push_back(fmt::format("{} = {}", name, toml_string(value)));
  add_fields("env", fields);
}

void ManifestEditor::add_fields(const std::string& table, Strings fields) {
  std::erase_if(fields, [&](const std::string& field) {
    return static_cast<bool>(root_[table][parse_toml(field, name_).items.at(0).name]);
  });
  TomlEdits edits(file_.text());
  edits.add_fields(root_, table, fields);
  apply(edits);
}

void ManifestEditor::append_blocks(const Strings& blocks) {
  TomlEdits edits(file_.text());
  for (const std::string& block : blocks) edits.append_block(block);
  apply(edits);
}

std::vector<size_t> ManifestEditor::remove(const std::vector<Removal>& removals) {
  std::multimap<std::string, size_t> by_package;
  for (size_t i = 0; i < removals.size(); ++i) by_package.emplace(removals[i].package, i);
  std::vector<size_t> counts(removals.size());
  // Each thing counts for the first removal that names it. A requirement has no key.
  const auto is_removed = [&](const std::string& package, const Pin* pin, const Scope& scope) {
    const auto [first, end] = by_package.equal_range(package);
    for (auto at = first; at != end; ++at) {
      const Removal& removal = removals[at->second];
      if (!removal.scope.is_whole() && removal.scope != scope) continue;
      if (pin == nullptr ? removal.key.has_value() : !names_pin(removal, *pin)) continue;
      ++counts[at->second];
      return true;
    }
    return false;
  };

  std::vector<bool> doomed;
  std::set<std::string> still_pinned;
  for (const BuildSpec& build : manifest_.builds) still_pinned.insert(build.name);
  for (const Pin& pin : manifest_.pins) {
    doomed.push_back(is_removed(pin.name, &pin, {Scope::Kind::group, pin.group}));
    if (!doomed.back()) still_pinned.insert(pin.name);
  }
  const auto is_unpinned = [&](const std::string& name) {
    const auto removal = by_package.find(name);
    return removal != by_package.end() && removals[removal->second].scope.is_whole() &&
           !still_pinned.contains(name);
  };

  TomlEdits edits(file_.text());
  const auto erase_requirements = [&](const Toml& list, const Scope& scope) {
    erase_packages(
        list, [&](const std::string& name) { return is_removed(name, nullptr, scope); }, edits);
  };
  erase_pins(doomed, root_, edits);
  erase_requirements(root_["requires"], {});
  for (const Toml& group : root_["groups"].items)
    erase_requirements(group, {Scope::Kind::group, normalize_name(group.name)});
  for (size_t i = 0; i < manifest_.rows.size(); ++i) {
    const Toml& row = root_["row"].items.at(i);
    erase_requirements(row["requires"], {Scope::Kind::row, manifest_.rows[i].label()});
    const Strings& without = manifest_.rows[i].without;
    if (!row.is_inline && !without.empty() && std::ranges::all_of(without, is_unpinned)) {
      edits.erase_field(row["without"]);
    } else {
      erase_packages(row["without"], is_unpinned, edits);
    }
  }
  // These also limit an indirect dependency, so they go only where there is nothing else.
  const std::vector<size_t> elsewhere = counts;
  for (const char* list : {"overrides", "constraints"}) {
    const auto goes = [&](const std::string& name) {
      const auto removal = by_package.find(name);
      return removal != by_package.end() && elsewhere[removal->second] == 0 &&
             !removals[removal->second].was_elsewhere && is_removed(name, nullptr, {});
    };
    erase_packages(root_[list], goes, edits);
  }
  edits.erase_from_list(root_["editable"], [&](const std::string& text) {
    const auto removal =
        std::ranges::find(removals, Editable::parse(text).path, &Removal::editable);
    if (removal == removals.end() || removal->editable.empty()) return false;
    ++counts[removal - removals.begin()];
    return true;
  });
  apply(edits);
  return counts;
}

void ManifestEditor::edit_rows(const std::vector<RowEdit>& changes) {
  TomlEdits edits(file_.text());
  for (const RowEdit& change : changes) {
    const auto found = std::ranges::find_if(manifest_.rows, [&](const DeclaredRow& row) {
      return row.name == change.row.name && row.key == change.row.key &&
             row.host_torch == change.row.host_torch;
    });
    if (found == manifest_.rows.end()) {
      throw Error(Code::failure,
                  fmt::format("the rows of {} were changed while this command ran", name_),
                  "run the command again");
    }
    const Toml& table = root_["row"].items.at(found - manifest_.rows.begin());
    if (change.key) edits.set_field(table, {"key"}, "key = " + toml_string(change.key->str()));
    if (change.without.empty()) continue;
    if (table["without"]) {
      edits.add_to_list(table, "without", change.without);
    } else {
      edits.set_field(table, {}, "without = " + toml_array(change.without));
    }
  }
  apply(edits);
}

void edit_manifest(const fs::path& path, const std::string& name,
                   const std::function<void(ManifestEditor&)>& edit, Reporter& reporter,
                   const std::string& start, const std::function<void()>& and_then) {
  const auto edited = [&](const FileContents& current) {
    if (!current && start.empty()) {
      throw Error(Code::failure, fmt::format("{} was removed while this command ran", name),
                  "put it back, and run the command again");
    }
    ManifestEditor editor(current.value_or(start), name);
    edit(editor);
    return editor.bytes();
  };
  FileUpdate update(path, edited, reporter);
  if (and_then) and_then();
  update.keep();
}

std::string manifest_template(const std::string& schema) {
  return fmt::format(R"(#:schema {}
# Pin a wheel with `provision add NAME` or `add URL`, then install everything with `provision apply`.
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
