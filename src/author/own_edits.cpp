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
                              const Manifest& manifest, const PyprojectEditor& own,
                              const std::optional<PyprojectEditor::List>& list) {
  if (!list || requirement.name == own.project().name) return {};
  const Requirements of_manifest = manifest.requirements_in(scope);
  const bool is_in_manifest = find_named(of_manifest, requirement.name) != nullptr;
  if (own.has(*list, requirement.name) && requirement.url.empty()) return {true, is_in_manifest};
  // Some build backends refuse an address, and none reads a dependency group.
  const bool is_for_manifest =
      !requirement.url.empty() && list->kind != PyprojectEditor::List::Kind::group;
  return is_in_manifest || is_for_manifest ? Destinations{} : Destinations{true, false};
}

}  // namespace provision
