#include "author/draft.h"

#include "embedded/manifest.schema.json.h"
#include "spec/packages.h"
#include "util/replacement.h"
#include "util/volume.h"

namespace provision {
namespace {

Draft::Entry::Action action_of(Change change) {
  if (change == Change::none) return Draft::Entry::Action::unchanged;
  return change == Change::added ? Draft::Entry::Action::added : Draft::Entry::Action::replaced;
}

void note_actions(const std::vector<Change>& changes, const std::vector<size_t>& positions,
                  std::vector<Draft::Entry>& entries) {
  for (size_t i = 0; i < changes.size(); ++i) entries[positions[i]].action = action_of(changes[i]);
}

/// Each torch asks for its own Triton, so one pinned for several can only be meant to override.
void override_shared_triton(ManifestEditor& editor, Reporter& reporter) {
  std::set<Version> torches;
  std::vector<Pin> tritons;
  for (const Pin& pin : editor.manifest().pins) {
    if (!pin.key.torch.empty()) torches.insert(Version::of(pin.key.torch).prefix(2));
    if (pin.name == plain_triton && !pin.overrides && pin.key.torch.empty()) tritons.push_back(pin);
  }
  if (torches.size() < 2 || tritons.empty()) return;
  for (Pin& pin : tritons) pin.overrides = true;
  editor.put_pins(tritons);
  reporter.warn(
      "one triton is pinned for several versions of torch, which each ask for their own, so it "
      "gets `override = true`");
}

/// The build that a link or path names: of those with its file name, the one whose address has
/// the most folders in common with it.
const Pin* pin_at(const std::string& item, const std::multimap<std::string, const Pin*>& by_file) {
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

Error not_there(const std::string& item, const std::string& name, const Scope& scope,
                const Manifest& manifest) {
  if (!scope.is_whole()) {
    return {Code::usage,
            fmt::format("the {} has no requirement on {}", scope.describe(), redact_urls(item)),
            "leave --group and --row out to remove it wherever it is"};
  }
  Strings known = each_of(manifest.pins, &Pin::name);
  for (const Requirement& requirement : Project{.manifest = manifest}.all_requirements())
    known.push_back(requirement.name);
  for (const Editable& editable : manifest.editables) known.push_back(editable.path);
  sort_unique(known);
  return {
      Code::usage,
      fmt::format("{} has no {}{}", manifest.name, redact_urls(item),
                  includes(known, name) ? " with that key" : did_you_mean(name, known)),
      known.empty() ? "it has no packages yet" : fmt::format("it has {}", join_some(known, 20))};
}

}  // namespace

Draft::Draft(Location location, Reporter& reporter)
    : location_(std::move(location)), reporter_(reporter) {
  const FileContents bytes = read_contents(location_.path(), Manifest::most_bytes);
  existed_ = bytes.has_value();
  original_bytes_ = bytes.value_or("");
  original_ = Manifest::parse(original_bytes_, location_.name);
  require_writable(location_.folder);
}

void Draft::put(const Pin& pin) {
  pins_.push_back(pin);
  pin_entries_.push_back(entries_.size());
  entries_.push_back({Entry::Action::added, pin.name, pin.key.str(), pin.sha256});
}

void Draft::put(const FoundPin& found) {
  put(found.pin);
  entries_.back().found = found;
}

void Draft::edit_row(const ManifestEditor::RowEdit& edit) {
  row_edits_.push_back(edit);
  const std::string name = edit.row.name.empty() ? edit.row.key.str() : edit.row.name;
  entries_.push_back({Entry::Action::replaced, "row " + name,
                      edit.key ? edit.key->str() : "without " + join(edit.without, ", ")});
}

Project Draft::project(Http& http) const {
  Project project = Project::load_or_empty(location_, http);
  ManifestEditor editor(original_bytes_, location_.name);
  make_changes(editor);
  project.manifest = editor.manifest();
  return project;
}

void Draft::put(const Requirement& requirement, const std::string& text, const Scope& scope) {
  if (scope.kind != Scope::Kind::row && includes(original_.without, requirement.name))
    reporter_.warn(
        fmt::format("{} will not be installed while `without` names it", requirement.name));
  const std::string safe = redact_urls(text);
  if (safe != text)
    reporter_.warn(
        fmt::format("the credentials in the address of {} are not saved; put them in ~/.netrc",
                    requirement.name));
  requirements_[scope].written.push_back({requirement, safe});
  requirements_[scope].entries.push_back(entries_.size());
  entries_.push_back({.name = requirement.name, .detail = safe, .scope = scope});
}

void Draft::put_from_file(Requirement requirement, const Scope& scope, const std::string& file) {
  NewRequirements& list = requirements_[scope];
  if (list.known.empty()) {
    for (const Requirement& old : original_.requirements_in(scope))
      list.known.insert({{old.name, old.marker}, old});
  }
  const std::pair key(requirement.name, requirement.marker);
  const bool is_first = list.from_files.insert(key).second;
  const Requirement& earlier = list.known.try_emplace(key, requirement).first->second;
  if (!is_first || (requirement.specifier.empty() && requirement.url.empty())) {
    requirement = both_of(earlier, requirement);
  } else if (earlier.str() != requirement.str() && earlier.str() != earlier.name) {
    note(redact_urls(
        fmt::format("{}: {} takes the place of {}", file, requirement.str(), earlier.str())));
  }
  list.known[key] = requirement;
  put(requirement, requirement.str(), scope);
}

void Draft::put_in_list(const std::string& key, const std::string& value) {
  lists_[key].push_back(value);
  entries_.push_back({Entry::Action::added, key, value});
}

void Draft::take_versions_from(const fs::path& lock) {
  versions_from_ = relative_path(lock, location_.folder);
  entries_.push_back({Entry::Action::added, "versions-from", versions_from_});
}

void Draft::keep_to_row(const std::string& package, const std::string& row) {
  if (includes(original_.require_row(row).without, package)) {
    throw Error(Code::usage, fmt::format("the row {} goes without the pins of {}", row, package),
                "take it out of that row's `without`; rows share a pin unless their keys differ");
  }
  if (find_named(original_.pins, package) != nullptr) {
    reporter_.warn(fmt::format(
        "{} has pins already, so every row that the new one fits can take it", package));
    return;
  }
  if (exclusions_.empty()) {
    for (const DeclaredRow& other : original_.rows) {
      if (other.label() != row) exclusions_.push_back({other});
    }
  }
  const Requirement* everywhere = find_named(original_.requirements, package);
  for (ManifestEditor::RowEdit& edit : exclusions_) {
    if (includes(edit.without, package)) continue;
    edit.without.push_back(package);
    // A row that requires it itself goes on taking it from the index.
    if (everywhere != nullptr)
      put(*everywhere, everywhere->str(), {Scope::Kind::row, edit.row.label()});
  }
}

void Draft::put_editable(const fs::path& project, const Strings& extras) {
  std::string text = relative_path(project, location_.folder);
  if (!extras.empty()) text += fmt::format("[{}]", join(extras, ","));
  lists_["editable"].push_back(text);
  entries_.push_back({Entry::Action::added, text, "editable"});
}

std::vector<Draft::Entry> Draft::remove_all(ManifestEditor& editor) const {
  if (removals_.empty()) return {};
  std::multimap<std::string, const Pin*> by_file;
  for (const Pin& pin : editor.manifest().pins) by_file.emplace(pin.file_name(), &pin);
  std::vector<ManifestEditor::Removal> removals;
  for (const auto& [item, key, scope] : removals_) {
    if (const Pin* pin = scope.is_whole() ? pin_at(item, by_file) : nullptr) {
      removals.push_back({pin->name, pin->key});
    } else {
      const fs::path folder = Editable::parse(item).path;
      const bool may_be_path = !key && scope.is_whole() && !looks_like_url(item);
      removals.push_back(
          {.package = Requirement::parse(item).value_or(Requirement{}).name,
           .key = key,
           .scope = scope,
           .editable = may_be_path ? relative_path(folder, location_.folder).string() : ""});
    }
  }
  const Manifest before = editor.manifest();
  const std::vector<size_t> counts = editor.remove(removals);
  std::vector<Entry> entries;
  for (size_t i = 0; i < removals.size(); ++i) {
    const std::string& package = removals[i].package;
    const std::optional<Key>& key = removals[i].key;
    const Scope& scope = removals[i].scope;
    if (counts[i] == 0) throw not_there(removals_[i].item, package, scope, before);
    entries.push_back({.action = Entry::Action::removed,
                       .name = package.empty() ? removals[i].editable : package,
                       .detail = key ? key->str() : "",
                       .scope = scope});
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

Draft::Saved Draft::make_changes(ManifestEditor& editor) const {
  Saved saved{entries_, skipped_, notes_};
  note_actions(editor.put_pins(pins_), pin_entries_, saved.entries);
  if (share_triton_) override_shared_triton(editor, reporter_);
  for (const DeclaredRow& row : add_rows(rows_, editor))
    saved.entries.push_back({Entry::Action::added, trim("row " + row.name), row.key.str()});
  for (const auto& [scope, list] : requirements_)
    note_actions(editor.put_requirements(list.written, scope, layout_), list.entries,
                 saved.entries);
  for (const auto& [key, values] : lists_) {
    const bool has_requirements = key == "overrides" || key == "constraints";
    editor.add_to_list(key, values, has_requirements ? layout_ : TomlEdits::Layout::compact);
  }
  if (!versions_from_.empty()) editor.set_text("versions-from", versions_from_);
  add_indexes(indexes_, editor, saved.skipped);
  add_sources(sources_, editor);
  add_variables(variables_, editor, saved.skipped);
  editor.edit_rows(exclusions_);
  editor.edit_rows(row_edits_);
  if (!dropped_.empty()) append(saved.entries, drop_pins(editor));
  append(saved.entries, remove_all(editor));
  return saved;
}

Draft::Saved Draft::preview() const {
  ManifestEditor editor(original_bytes_, location_.name);
  return make_changes(editor);
}

Draft::Saved Draft::save() const {
  const std::string schema = fmt::format(".{}.schema.json", location_.path().stem().string());
  Saved saved;
  edit_manifest(
      location_.path(), location_.name,
      [&](ManifestEditor& editor) { saved = make_changes(editor); }, reporter_,
      existed_ ? "" : manifest_template("./" + schema));
  if (existed_) return saved;
  try {
    write_atomically(location_.folder / schema, embedded::manifest_schema_json, Durable::no);
  } catch (const Error& error) {
    reporter_.warn(fmt::format("{}; only editors use that file", error.what()));
  }
  return saved;
}

}  // namespace provision
