#include "author/own_edits.h"

namespace provision {

std::optional<OwnText> OwnText::of(const Manifest& manifest, const Location& location) {
  const std::string name = OwnFile::of(manifest).path;
  if (name.empty() || looks_like_url(name)) return std::nullopt;
  const fs::path path = location.local_path(name);
  const FileContents bytes = read_contents(path, Manifest::most_bytes);
  return bytes ? std::optional(OwnText{path, name, *bytes}) : std::nullopt;
}

Destinations Destinations::of(const Requirement& requirement, const Scope& scope,
                              const Manifest& manifest, const PyprojectEditor& own) {
  const auto list = own.list_for(scope, manifest);
  if (!list) return {};
  const Requirements of_manifest = manifest.requirements_in(scope);
  const bool is_in_manifest = find_named(of_manifest, requirement.name) != nullptr;
  if (own.has(*list, requirement.name) && requirement.url.empty()) return {list, is_in_manifest};
  // Some build backends refuse an address, and none reads a dependency group.
  const bool is_for_manifest =
      !requirement.url.empty() && list->kind != PyprojectEditor::List::Kind::group;
  return is_in_manifest || is_for_manifest ? Destinations{} : Destinations{list, false};
}

std::string editable_called(const std::string& package, const Manifest& manifest,
                            const Location& location) {
  Strings nameless;
  for (const Editable& editable : manifest.editables) {
    const fs::path file = location.local_path(editable.path) / "pyproject.toml";
    const std::string name = Pyproject::parse(read_if_present(file).value_or(""), file).name;
    if (name.empty()) {
      nameless.push_back(editable.path);
    } else if (name == package) {
      return editable.path;
    }
  }
  // Only its setup.py has told the name, to the lock.
  const FileContents lock =
      nameless.empty() ? std::nullopt : read_contents(location.lock_path(), Lock::most_bytes);
  if (!lock) return "";
  for (const LockedRow& row : Lock::parse(*lock, location.lock_name()).rows) {
    const LockedPackage* locked = find_named(row.packages, package);
    if (locked != nullptr && includes(nameless, locked->origin.path()))
      return locked->origin.path();
  }
  return "";
}

}  // namespace provision
