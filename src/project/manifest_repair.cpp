#include "project/manifest_repair.h"

#include "project/pin_edits.h"
#include "spec/key_scanner.h"

namespace provision {
namespace {

/// What a requirement starts with, however wrong its rest is.
std::string leading_name(const std::string& text) {
  const std::string trimmed = trim(text);
  return normalize_name(trimmed.substr(0, trimmed.find_first_of(" \t<>=!~[(;@")));
}

}  // namespace

size_t erase_by_text(std::string& bytes, const std::string& name, const std::string& item,
                     const std::optional<Key>& key, const Scope& scope) {
  TextFile file(bytes, name);
  const Toml root = parse_toml(file.text(), name);
  TomlEdits edits(file.text());
  size_t count = 0;
  const auto goes = [&](bool is_named) {
    count += is_named ? 1 : 0;
    return is_named;
  };

  std::vector<bool> doomed;
  for (const Toml& package : root["wheels"].items) {
    for (const Toml* pin : builds_of(package)) {
      const bool is_named = normalize_name(package.name) == normalize_name(item) ||
                            (*pin)["url"].text == item || (*pin)["path"].text == item;
      const bool has_key = !key || refines(scan_key((*pin)["key"].text, Scan::search).key, *key);
      doomed.push_back(goes(scope.is_whole() && is_named && has_key));
    }
  }
  erase_pins(doomed, root, edits);

  std::vector<const Toml*> lists;
  if (scope.is_whole())
    lists = {&root["requires"], &root["editable"], &root["overrides"], &root["constraints"]};
  for (const Toml& group : root["groups"].items) {
    if (scope.is_whole() || scope == Scope{Scope::Kind::group, normalize_name(group.name)})
      lists.push_back(&group);
  }
  for (const Toml& row : root["row"].items) {
    if (scope.is_whole() ||
        scope == Scope{Scope::Kind::row, row[row["name"] ? "name" : "key"].text})
      lists.push_back(&row["requires"]);
  }
  for (const Toml* list : lists) {
    edits.erase_from_list(*list, [&](const std::string& text) {
      return goes(!key && (trim(text) == trim(item) || leading_name(text) == normalize_name(item)));
    });
  }
  file.apply(edits.splices());
  bytes = file.bytes();
  return count;
}

}  // namespace provision
