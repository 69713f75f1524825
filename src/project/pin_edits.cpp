#include "project/pin_edits.h"

#include <set>

#include "spec/fit.h"
#include "util/error.h"

namespace provision {
namespace {

std::string origin_field(const Pin& pin) {
  if (pin.origin.is_url()) return "url = " + toml_string(pin.origin.url());
  if (pin.origin.is_path()) return "path = " + toml_string(pin.origin.path());
  return "version = " + toml_string(pin.version);
}

Strings fields_of(const Pin& pin) {
  Strings fields{"key = " + toml_string(pin.key.str()), origin_field(pin),
                 "sha256 = " + toml_string(pin.sha256)};
  if (!pin.source.empty()) fields.push_back("source = " + toml_string(pin.source));
  if (!pin.mirrors.empty()) fields.push_back("mirrors = " + toml_array(pin.mirrors));
  if (!pin.group.empty()) fields.push_back("group = " + toml_string(pin.group));
  if (pin.optional) fields.emplace_back("optional = true");
  if (!pin.deps) fields.emplace_back("deps = false");
  if (pin.overrides) fields.emplace_back("override = true");
  return fields;
}

/// A manifest's pins as they will be, indexed so that putting one does not look at all.
class PinList {
 public:
  struct Slot {
    Pin pin;
    bool changed = false;
  };

  explicit PinList(const std::vector<Pin>& pins) {
    for (const Pin& pin : pins) add(pin);
  }

  /// The manifest's own come first, in its order.
  const std::vector<Slot>& slots() const { return slots_; }

  Change put(Pin pin) {
    // Another build of a package is for the same group.
    if (pin.group.empty()) pin.group = group_by_name_[pin.name];
    const auto position = find(pin);
    if (!position) {
      add(pin);
      return Change::added;
    }
    const Pin& old = slots_[*position].pin;
    Pin merged = pin;
    merged.optional = pin.optional || old.optional;
    merged.overrides = pin.overrides || old.overrides;
    merged.deps = pin.deps && old.deps;
    if (pin.sha256 == old.sha256) {
      merged.mirrors = old.mirrors;
      for (const std::string& mirror : pin.mirrors) add_unique(merged.mirrors, mirror);
      if (pin.source.empty() && pin.origin == old.origin) merged.source = old.source;
    }
    if (identity_of(merged) == identity_of(old) && fields_of(merged) == fields_of(old))
      return Change::none;
    by_identity_.erase(identity_of(old));
    by_hash_[{old.name, old.sha256}].erase(*position);
    slots_[*position] = {std::move(merged), true};
    index(*position);
    return Change::replaced;
  }

 private:
  /// What no two builds may share.
  using Identity = std::tuple<std::string, Key, PythonVersion>;

  static Identity identity_of(const Pin& pin) {
    return {pin.name, pin.key, pin.tags.abi3_python()};
  }

  void add(const Pin& pin) {
    slots_.push_back({pin});
    index(slots_.size() - 1);
  }

  void index(size_t position) {
    const Pin& pin = slots_[position].pin;
    by_identity_[identity_of(pin)] = position;
    group_by_name_[pin.name] = pin.group;
    by_hash_[{pin.name, pin.sha256}].insert(position);
  }

  std::optional<size_t> find(const Pin& pin) {
    if (const auto same = by_identity_.find(identity_of(pin)); same != by_identity_.end())
      return same->second;
    // The same file under a key that it could also have: the key is being corrected.
    for (const size_t position : by_hash_[{pin.name, pin.sha256}]) {
      if (fits(slots_[position].pin.key, pin.key)) return position;
    }
    return std::nullopt;
  }

  std::vector<Slot> slots_;
  std::map<Identity, size_t> by_identity_;
  std::map<std::string, std::string> group_by_name_;
  std::map<std::pair<std::string, std::string>, std::set<size_t>> by_hash_;
};

void rewrite(const Toml& table, const Pin& old, const Pin& pin, TomlEdits& edits) {
  if (pin.mirrors.empty() && !old.mirrors.empty())
    edits.set_field(table, {"mirrors"}, "mirrors = []");
  if (pin.source.empty() && table["source"]) {
    if (table.is_inline) {
      edits.erase_items({&table["source"]});
    } else {
      edits.erase_field(table["source"]);
    }
  }
  for (const std::string& field : fields_of(pin)) {
    if (field.starts_with("mirrors") && pin.mirrors == old.mirrors) continue;
    const bool is_origin = field == origin_field(pin);
    edits.set_field(
        table, is_origin ? Strings{"url", "path", "version"} : Strings{before(field, " ")}, field);
  }
}

using NewPins = std::vector<const Pin*>;

Strings inline_tables(const NewPins& builds) {
  Strings items;
  for (const Pin* pin : builds)
    items.push_back(fmt::format("{{ {} }}", join(fields_of(*pin), ", ")));
  return items;
}

std::string blocks(const std::string& name, const NewPins& builds) {
  Strings texts;
  for (const Pin* pin : builds)
    texts.push_back(
        fmt::format("[[wheels.{}]]\n{}\n", toml_key(name), join(fields_of(*pin), "\n")));
  return join(texts, "\n");
}

void add_builds(const Toml& package, const NewPins& builds, const std::string& file,
                TomlEdits& edits) {
  if (package.is_inline && package.is(Toml::Kind::array)) {
    edits.append_items(package, inline_tables(builds));
  } else if (package.is_inline) {
    edits.insert(package.begin, "[\n  ");
    edits.insert(package.end, fmt::format(",\n  {},\n]", join(inline_tables(builds), ",\n  ")));
  } else if (edits.has_header(package)) {
    edits.insert_below(package, "\n" + blocks(package.name, builds));
    if (!package.is(Toml::Kind::table)) return;
    edits.insert(package.begin, "[");
    edits.insert(package.end, "]");
  } else {
    throw Error(
        Code::usage,
        fmt::format("{}:{}: {} is written with dotted keys, which cannot hold a second build", file,
                    package.line, builds[0]->name),
        fmt::format("write it as a [[wheels.{}]] table", builds[0]->name));
  }
}

void add_packages(const Toml& wheels, const std::vector<NewPins>& packages, TomlEdits& edits) {
  if (!wheels || !wheels.is_inline) {
    for (const NewPins& builds : packages) edits.append_block(blocks(builds[0]->name, builds));
    return;
  }
  Strings entries;
  for (const NewPins& builds : packages) {
    const std::string items = join(inline_tables(builds), ", ");
    entries.push_back(fmt::format("{} = {}", toml_key(builds[0]->name),
                                  builds.size() == 1 ? items : fmt::format("[{}]", items)));
  }
  if (entries.empty()) return;
  edits.insert(wheels.begin + 1,
               fmt::format(" {}{}", join(entries, ", "), wheels.items.empty() ? " " : ","));
}

}  // namespace

std::vector<Change> put_pins(const std::vector<Pin>& pins, const Toml& root,
                             const Manifest& manifest, TomlEdits& edits) {
  PinList list(manifest.pins);
  std::vector<Change> changes;
  for (const Pin& pin : pins) changes.push_back(list.put(pin));

  std::map<std::string, NewPins> added;
  Strings names_in_order;
  for (size_t i = manifest.pins.size(); i < list.slots().size(); ++i) {
    const Pin& pin = list.slots()[i].pin;
    if (added[pin.name].empty()) names_in_order.push_back(pin.name);
    added[pin.name].push_back(&pin);
  }

  size_t position = 0;
  for (const Toml& package : root["wheels"].items) {
    for (const Toml* table : builds_of(package)) {
      const PinList::Slot& slot = list.slots()[position];
      if (slot.changed) rewrite(*table, manifest.pins[position], slot.pin, edits);
      ++position;
    }
    if (const auto builds = added.extract(normalize_name(package.name)))
      add_builds(package, builds.mapped(), manifest.name, edits);
  }

  std::vector<NewPins> new_packages;
  for (const std::string& name : names_in_order) {
    if (added.contains(name)) new_packages.push_back(added[name]);
  }
  add_packages(root["wheels"], new_packages, edits);
  return changes;
}

std::vector<const Toml*> builds_of(const Toml& package) {
  if (!package.is(Toml::Kind::array)) return {&package};
  std::vector<const Toml*> tables;
  for (const Toml& build : package.items) tables.push_back(&build);
  return tables;
}

void erase_pins(const std::vector<bool>& doomed, const Toml& root, TomlEdits& edits) {
  const Toml& wheels = root["wheels"];
  std::vector<const Toml*> inline_packages;
  size_t position = 0;
  for (const Toml& package : wheels.items) {
    const std::vector<const Toml*> builds = builds_of(package);
    std::vector<const Toml*> leaving;
    for (const Toml* table : builds) {
      if (doomed[position++]) leaving.push_back(table);
    }
    if (leaving.empty()) continue;
    if (package.is_inline && leaving.size() < builds.size()) {
      edits.erase_items(leaving);
    } else if (wheels.is_inline) {
      inline_packages.push_back(&package);
    } else if (package.is_inline) {
      edits.erase_field(package);
    } else if (edits.has_header(package)) {
      for (const Toml* table : leaving) edits.erase_block(*table);
    } else {
      for (const Toml& field : package.items) edits.erase_field(field);
    }
  }
  edits.erase_items(inline_packages);
}

}  // namespace provision
