#include "author/remove.h"

#include "project/manifest_repair.h"

namespace provision {
namespace {

/// `fault` is what is wrong with the manifest now.
Draft::Saved remove_from_invalid(const Location& location, const Strings& items,
                                 const std::optional<Key>& key, const Scope& scope,
                                 const Error& fault, Reporter& reporter) {
  const auto edited = [&](const FileContents& current) {
    std::string bytes = current.value_or("");
    for (const std::string& item : items) {
      if (erase_by_text(bytes, location.name, item, key, scope) == 0) throw Error(fault);
    }
    try {
      Manifest::parse(bytes, location.name);
    } catch (const Error&) {
      // Its lines are those of the file as it stays.
      throw Error(fault);
    }
    return bytes;
  };
  update_file(location.path(), edited, reporter);
  Draft::Saved saved;
  for (const std::string& item : items)
    saved.entries.push_back(
        {Draft::Entry::Action::removed, redact_urls(item), key ? key->str() : ""});
  return saved;
}

}  // namespace

Draft::Saved remove_items(const Location& location, const Strings& items,
                          const std::optional<Key>& key, Scope scope, Reporter& reporter) {
  const std::string bytes = read_contents(location.path(), Manifest::most_bytes).value_or("");
  try {
    Manifest::parse(bytes, location.name);
  } catch (const Error& fault) {
    return remove_from_invalid(location, items, key, scope, fault, reporter);
  }
  Draft draft(location, reporter);
  draft.edit_own_project();
  if (scope.kind == Scope::Kind::group)
    Project{.manifest = draft.original(), .own = draft.own_project()}.require_groups({scope.name});
  if (scope.kind == Scope::Kind::row) scope.name = draft.original().require_row(scope.name).label();
  for (const std::string& item : items) draft.remove(item, key, scope);
  return draft.save();
}

}  // namespace provision
