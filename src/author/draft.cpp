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

void add_indexes(const std::vector<IndexSpec>& indexes, ManifestEditor& editor, Strings& skipped) {
  std::set<std::string> names;
  for (const IndexSpec& index : editor.manifest().indexes) names.insert(index.name);
  Strings blocks;
  for (const IndexSpec& index : indexes) {
    if (!names.insert(index.name).second) {
      skipped.push_back(
          fmt::format("the index {}: the manifest already has one of that name", index.name));
      continue;
    }
    std::string block = fmt::format("[index.{}]\n", toml_key(index.name));
    if (!index.url.empty()) block += fmt::format("url = {}\n", toml_string(index.url));
    if (!index.packages.empty())
      block += fmt::format("packages = {}\n", toml_array(index.packages));
    blocks.push_back(block);
  }
  editor.append_blocks(blocks);
}

void add_rows(const std::vector<DeclaredRow>& rows, ManifestEditor& editor,
              std::vector<Draft::Entry>& entries) {
  std::set<std::string> keys;
  for (const DeclaredRow& row : editor.manifest().rows) keys.insert(row.key.str());
  Strings blocks;
  for (const DeclaredRow& row : rows) {
    if (!keys.insert(row.key.str()).second) continue;
    blocks.push_back(fmt::format("[[row]]\nkey = {}\n{}", toml_string(row.key.str()),
                                 row.host_torch ? "torch = \"host\"\n" : ""));
    entries.push_back({Draft::Entry::Action::added, "row", row.key.str()});
  }
  editor.append_blocks(blocks);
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

Error not_there(const std::string& item, const std::string& name, const Manifest& manifest) {
  Strings known;
  for (const Pin& pin : manifest.pins) known.push_back(pin.name);
  for (const Requirement& requirement : manifest.requirements) known.push_back(requirement.name);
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

void Draft::put(const Requirement& requirement, const std::string& text) {
  if (includes(original_.without, requirement.name))
    reporter_.warn(
        fmt::format("{} will not be installed while `without` names it", requirement.name));
  const std::string safe = redact_urls(text);
  if (safe != text)
    reporter_.warn(
        fmt::format("the credentials in the address of {} are not saved; put them in ~/.netrc",
                    requirement.name));
  requirements_.push_back({requirement, safe});
  requirement_entries_.push_back(entries_.size());
  entries_.push_back({Entry::Action::added, requirement.name, safe});
}

void Draft::put_editable(const fs::path& project, const Strings& extras) {
  std::string text = relative_path(project, location_.folder);
  if (!extras.empty()) text += fmt::format("[{}]", join(extras, ","));
  editables_.push_back(text);
  entries_.push_back({Entry::Action::added, text, "editable"});
}

std::vector<Draft::Entry> Draft::remove_all(ManifestEditor& editor) const {
  if (removals_.empty()) return {};
  std::multimap<std::string, const Pin*> by_file;
  for (const Pin& pin : editor.manifest().pins) by_file.emplace(pin.file_name(), &pin);
  std::vector<ManifestEditor::Removal> removals;
  for (const auto& [item, key] : removals_) {
    if (const Pin* pin = pin_at(item, by_file)) {
      removals.push_back({pin->name, pin->key});
    } else {
      removals.push_back({Requirement::parse(item).value_or(Requirement{}).name, key});
    }
  }
  const Manifest before = editor.manifest();
  const std::vector<size_t> counts = editor.remove(removals);
  std::vector<Entry> entries;
  for (size_t i = 0; i < removals.size(); ++i) {
    const std::string& package = removals[i].package;
    const std::optional<Key>& key = removals[i].key;
    if (counts[i] == 0) throw not_there(removals_[i].item, package, before);
    entries.push_back({Entry::Action::removed, package, key ? key->str() : ""});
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
  Saved saved{entries_, skipped_};
  note_actions(editor.put_pins(pins_), pin_entries_, saved.entries);
  if (share_triton_) override_shared_triton(editor, reporter_);
  note_actions(editor.put_requirements(requirements_), requirement_entries_, saved.entries);
  editor.add_to_list("editable", editables_);
  editor.add_to_list("python", pythons_);
  editor.add_to_list("platforms", platforms_);
  add_indexes(indexes_, editor, saved.skipped);
  add_rows(rows_, editor, saved.entries);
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
