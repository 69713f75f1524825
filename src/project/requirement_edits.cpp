#include "project/requirement_edits.h"

namespace provision {
namespace {

/// A list may be written as one bare string.
std::vector<const Toml*> items_of(const Toml& list) {
  if (list.is(Toml::Kind::string)) return {&list};
  std::vector<const Toml*> items;
  for (const Toml& item : list.items) items.push_back(&item);
  return items;
}

}  // namespace

PutRequirements replace_requirements(const Toml& list,
                                     const std::vector<WrittenRequirement>& requirements,
                                     TomlEdits& edits) {
  struct Slot {
    /// Null for a new one.
    const Toml* item;
    WrittenRequirement written;
  };
  std::vector<Slot> slots;
  std::map<std::pair<std::string, std::string>, size_t> by_name_and_marker;
  for (const Toml* item : items_of(list)) {
    const Requirement old = Requirement::parse(item->text).value_or(Requirement{});
    by_name_and_marker.try_emplace({old.name, old.marker}, slots.size());
    slots.push_back({item, {old, item->text}});
  }

  PutRequirements result;
  for (const WrittenRequirement& written : requirements) {
    const Requirement& requirement = written.requirement;
    const auto [found, fresh] =
        by_name_and_marker.try_emplace({requirement.name, requirement.marker}, slots.size());
    if (fresh) {
      slots.push_back({nullptr, written});
      result.changes.push_back(Change::added);
    } else if (slots[found->second].written.requirement.str() == requirement.str()) {
      result.changes.push_back(Change::none);
    } else {
      slots[found->second].written = written;
      result.changes.push_back(Change::replaced);
    }
  }

  for (const auto& [item, written] : slots) {
    if (item == nullptr) {
      result.added.push_back(written.text);
    } else if (written.text != item->text) {
      edits.replace(item->begin, item->end, toml_string(written.text));
    }
  }
  return result;
}

void erase_packages(const Toml& list, const std::function<bool(const std::string&)>& goes,
                    TomlEdits& edits) {
  edits.erase_from_list(list, [&](const std::string& text) {
    const auto requirement = Requirement::parse(text);
    return requirement && goes(requirement->name);
  });
}

}  // namespace provision
