// The part of Draft that takes things out.

#include "author/draft.h"

namespace provision {
namespace {

using PinsByFile = std::multimap<std::string, const Pin*>;

/// The build that a link or path names: of those with its file name, the one whose address has
/// the most folders in common with it.
const Pin* pin_at(const std::string& item, const PinsByFile& by_file) {
  const std::string file = looks_like_url(item) ? Url::of(item).file_name() : after_last(item, '/');
  const Strings given = words(percent_decode(before(before(item, "#"), "?")), "/");
  const Pin* best = nullptr;
  ptrdiff_t most_shared = 0;
  const auto [first, end] = by_file.equal_range(file);
  for (auto at = first; at != end; ++at) {
    const Pin& pin = *at->second;
    const Strings own = words(percent_decode(pin.origin.address()), "/");
    const ptrdiff_t shared =
        std::ranges::count_if(given, [&](const std::string& part) { return includes(own, part); });
    if (shared <= most_shared) continue;
    most_shared = shared;
    best = &pin;
  }
  return best;
}

std::string package_named_by(const std::string& item) {
  return Requirement::parse(item).value_or(Requirement{}).name;
}

Error not_there(const std::string& item, const std::string& name, const Scope& scope,
                const Project& project) {
  if (!scope.is_whole()) {
    return {Code::usage,
            fmt::format("the {} has no requirement on {}", scope.describe(), redact_urls(item)),
            "leave --group and --row out to remove it wherever it is"};
  }
  const Manifest& manifest = project.manifest;
  Strings known = each_of(manifest.pins, &Pin::name);
  append(known, each_of(project.all_requirements(), &Requirement::name));
  append(known, each_of(manifest.editables, &Editable::path));
  sort_unique(known);
  return {
      Code::usage,
      fmt::format("{} has no {}{}", manifest.name, redact_urls(item),
                  includes(known, name) ? " with that key" : did_you_mean(name, known)),
      known.empty() ? "it has no packages yet" : fmt::format("it has {}", join_some(known, 20))};
}

/// Undoes `add URL --row ROW`: the pins go if no other row has them, and else the row goes without.
/// False if the row has no pin of the package.
bool take_pins_from_row(const std::string& package, const std::string& label,
                        ManifestEditor& editor) {
  const Manifest manifest = editor.manifest();
  const DeclaredRow& own = manifest.require_row(label);
  if (find_named(manifest.pins, package) == nullptr || includes(own.without, package)) return false;
  const auto is_out_of_it = [&](const DeclaredRow& row) {
    return &row == &own || includes(row.without, package);
  };
  if (!std::ranges::all_of(manifest.rows, is_out_of_it)) {
    editor.edit_rows({{.row = own, .without = {package}}});
    return true;
  }
  // The other rows were given the manifest's requirement, so as to go on having it from the index.
  std::vector<ManifestEditor::Removal> copies;
  const Requirement* everywhere = find_named(manifest.requirements, package);
  for (const DeclaredRow& row : manifest.rows) {
    const Requirement* copy = find_named(row.requirements, package);
    if (everywhere != nullptr && copy != nullptr && copy->str() == everywhere->str())
      copies.push_back({.package = package, .scope = {Scope::Kind::row, row.label()}});
  }
  editor.remove({{.package = package, .key = Key{}}});
  editor.remove(copies);
  return true;
}

}  // namespace

std::vector<size_t> Draft::remove_from_own(PyprojectEditor& own) const {
  std::vector<size_t> counts;
  for (const auto& [item, key, scope] : removals_) {
    const auto list = own.list_for(scope, original_);
    const bool is_there = !key && (scope.is_whole() || list);
    counts.push_back(
        is_there ? own.remove(package_named_by(item), scope.is_whole() ? std::nullopt : list) : 0);
  }
  return counts;
}

std::vector<Draft::Entry> Draft::remove_all(ManifestEditor& editor,
                                            const std::vector<size_t>& from_own) const {
  if (removals_.empty()) return {};
  const Project before{.manifest = editor.manifest(), .own = own_project()};
  PinsByFile by_file;
  for (const Pin& pin : before.manifest.pins) by_file.emplace(pin.file_name(), &pin);
  std::vector<ManifestEditor::Removal> removals;
  for (size_t i = 0; i < removals_.size(); ++i) {
    const auto& [item, key, scope] = removals_[i];
    if (const Pin* pin = pin_at(item, by_file)) {
      removals.push_back({.package = pin->name, .key = pin->key, .scope = scope});
      continue;
    }
    const fs::path folder = Editable::parse(item).path;
    const bool may_be_path = !key && scope.is_whole() && !looks_like_url(item);
    const std::string package = package_named_by(item);
    std::string editable = may_be_path ? editable_called(package, before.manifest, location_) : "";
    if (may_be_path && editable.empty()) editable = relative_path(folder, location_.folder);
    removals.push_back({.package = package,
                        .key = key,
                        .scope = scope,
                        .editable = editable,
                        .was_elsewhere = i < from_own.size() && from_own[i] > 0});
  }

  const std::vector<size_t> counts = editor.remove(removals);
  std::vector<Entry> entries;
  for (size_t i = 0; i < removals.size(); ++i) {
    const ManifestEditor::Removal& removal = removals[i];
    const Scope& scope = removal.scope;
    const bool had_pin =
        scope.kind == Scope::Kind::row && take_pins_from_row(removal.package, scope.name, editor);
    if (counts[i] == 0 && !had_pin && !removal.was_elsewhere)
      throw not_there(removals_[i].item, removal.package, scope, before);
    entries.push_back({.action = Entry::Action::removed,
                       .name = removal.package.empty() ? removal.editable : removal.package,
                       .detail = removal.key ? removal.key->str() : "",
                       .scope = scope,
                       .file = removal.was_elsewhere ? own_.value().name : ""});
  }
  return entries;
}

std::vector<Draft::Entry> Draft::drop_pins(ManifestEditor& editor) const {
  std::vector<ManifestEditor::Removal> removals;
  for (const Pin& pin : dropped_) removals.push_back({pin.name, pin.key, pin.sha256});
  const std::vector<size_t> counts = editor.remove(removals);
  std::vector<Entry> entries;
  for (size_t i = 0; i < dropped_.size(); ++i) {
    const Pin& pin = dropped_[i];
    if (counts[i] > 0)
      entries.push_back({Entry::Action::removed, pin.name, pin.key.str(), pin.sha256});
  }
  return entries;
}

}  // namespace provision
