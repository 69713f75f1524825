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

}  // namespace

Draft::Draft(Location location, Reporter& reporter)
    : location_(std::move(location)), reporter_(reporter) {
  const FileContents bytes = read_contents(location_.path(), Manifest::most_bytes);
  existed_ = bytes.has_value();
  original_bytes_ = bytes.value_or("");
  original_ = Manifest::parse(original_bytes_, location_.name);
  require_writable(location_.path().parent_path());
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
  std::optional<PyprojectEditor> own;
  if (own_) own.emplace(own_->bytes, own_->name);
  make_changes(editor, own ? change_own(*own) : OwnChanges{});
  project.manifest = editor.manifest();
  project.read_own(http);
  if (own && project.own) project.own = own->project();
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

void Draft::drop_restated(const Requirements& overrides, const Requirements& constraints,
                          const std::string& file) {
  const auto drop = [&](const char* key, const Requirements& olds, const Requirements& stated) {
    for (const Requirement& old : olds) {
      const auto is_rival = [&](const Requirement& each) {
        return each.name == old.name && each.marker == old.marker;
      };
      const Strings rivals = each_of(those(stated, is_rival), &Requirement::str);
      // An address is the user's, since none is imported.
      if (rivals.empty() || includes(rivals, old.str()) || !old.url.empty()) continue;
      note(redact_urls(fmt::format("{}: {} takes the place of {}", file, rivals[0], old.str())));
      restated_[key].push_back(old);
    }
  };
  drop("overrides", original_.overrides, overrides);
  drop("constraints", original_.constraints, constraints);
}

void Draft::put_text(const std::string& key, const std::string& value) {
  texts_[key] = value;
  entries_.push_back({Entry::Action::added, key, value});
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

Draft::OwnChanges Draft::change_own(PyprojectEditor& own) const {
  OwnChanges result{.removed = remove_from_own(own)};
  const PyprojectEditor::List extra{PyprojectEditor::List::Kind::extra, extra_};
  // The manifest refers to it, even if all that is added goes there.
  if (!extra_.empty()) own.start(extra);
  for (const auto& [scope, list] : requirements_) {
    std::optional<PyprojectEditor::List> place = own.list_for(scope, original_);
    if (!extra_.empty() && scope.name == extra_) place = extra;
    if (!place) continue;
    std::vector<WrittenRequirement> written;
    std::vector<size_t> entries;
    for (size_t i = 0; i < list.written.size(); ++i) {
      const Destinations where =
          Destinations::of(list.written[i].requirement, scope, original_, own, place);
      if (!where.manifest) result.not_for_manifest.insert(list.entries[i]);
      if (!where.own) continue;
      written.push_back(list.written[i]);
      entries.push_back(list.entries[i]);
    }
    const std::vector<Change> changes = own.put(*place, written);
    for (size_t i = 0; i < changes.size(); ++i) result.put[entries[i]] = changes[i];
  }
  return result;
}

void Draft::put_requirements(ManifestEditor& editor, const OwnChanges& own,
                             std::vector<Entry>& entries) const {
  for (const auto& [scope, list] : requirements_) {
    std::vector<WrittenRequirement> written;
    std::vector<size_t> positions;
    for (size_t i = 0; i < list.written.size(); ++i) {
      if (own.not_for_manifest.contains(list.entries[i])) continue;
      written.push_back(list.written[i]);
      positions.push_back(list.entries[i]);
    }
    note_actions(editor.put_requirements(written, scope, layout_), positions, entries);
  }
  for (const auto& [position, change] : own.put) {
    if (change != Change::none || own.not_for_manifest.contains(position))
      entries[position].action = action_of(change);
    entries[position].file = own_.value().name;
  }
}

Scope Draft::use_extra(const std::string& name) {
  const std::optional<Pyproject> own = own_project();
  if (!own || own->name.empty() || !is_valid_name(name))
    throw Error(
        Code::usage,
        fmt::format("--extra takes a name, and {} to refer to a pyproject.toml with a [project]",
                    location_.name),
        "run `provision import pyproject.toml`, or give --group");
  if (!own->states_extras)
    throw Error(Code::usage, fmt::format("the extras of {} are dynamic", own->file),
                "edit the file that its build backend reads them from, or give --group");
  extra_ = normalize_name(name);
  const bool is_row = find_named(original_.rows, extra_) != nullptr;
  Scope scope{is_row ? Scope::Kind::row : Scope::Kind::group, extra_};
  const Requirement extra{own->name, {extra_}};
  const auto has_it = [&](const Requirement& each) {
    return each.name == own->name && includes(each.extras, extra_);
  };
  if (!is_row && !original_.groups.contains(extra_) && !own->groups.contains(extra_)) {
    put(extra, extra.str(), scope);
  } else if (std::ranges::none_of(original_.requirements_in(scope), has_it)) {
    const char* kind = is_row ? "row" : "group";
    throw Error(Code::usage,
                fmt::format("`{}` is a {} that does not have `{}`, so nothing would install that "
                            "extra",
                            extra_, kind, extra.str()),
                fmt::format("give --{} {}, or choose another name", kind, extra_));
  }
  return scope;
}

std::optional<Pyproject> Draft::own_project() const {
  if (!own_) return std::nullopt;
  return Pyproject::parse(own_->bytes, own_->name);
}

Draft::Saved Draft::make_changes(ManifestEditor& editor, const OwnChanges& own) const {
  Saved saved{entries_, skipped_, notes_};
  note_actions(editor.put_pins(pins_), pin_entries_, saved.entries);
  if (share_triton_) override_shared_triton(editor, reporter_);
  for (const DeclaredRow& row : add_rows(rows_, editor))
    saved.entries.push_back({Entry::Action::added, trim("row " + row.name), row.key.str()});
  put_requirements(editor, own, saved.entries);
  for (const auto& [key, values] : lists_) {
    const bool has_requirements = key == "overrides" || key == "constraints";
    editor.add_to_list(key, values, has_requirements ? layout_ : TomlEdits::Layout::compact);
  }
  for (const auto& [key, requirements] : restated_) editor.remove_from_list(key, requirements);
  for (const auto& [key, value] : texts_) editor.set_text(key, value);
  for (const auto& [table, fields] : fields_) editor.add_fields(table, fields);
  add_indexes(indexes_, editor, saved.skipped);
  add_sources(sources_, editor);
  add_variables(variables_, editor, saved.skipped);
  editor.edit_rows(exclusions_);
  editor.edit_rows(row_edits_);
  if (!dropped_.empty()) append(saved.entries, drop_pins(editor));
  append(saved.entries, remove_all(editor, own.removed));
  return saved;
}

Draft::Saved Draft::preview() const {
  ManifestEditor editor(original_bytes_, location_.name);
  std::optional<PyprojectEditor> own;
  if (own_) own.emplace(own_->bytes, own_->name);
  return make_changes(editor, own ? change_own(*own) : OwnChanges{});
}

Draft::Saved Draft::save(const std::function<void()>& and_then) const {
  const std::string schema = fmt::format(".{}.schema.json", location_.path().stem().string());
  OwnChanges own;
  const auto edit_own = [&](const FileContents& current) {
    PyprojectEditor editor(current.value_or(""), own_.value().name);
    own = change_own(editor);
    return FileContents(editor.bytes());
  };
  // It goes back to what it was if the manifest cannot be changed.
  std::optional<FileUpdate> own_update;
  if (own_) own_update.emplace(own_->path, edit_own, reporter_);
  Saved saved;
  edit_manifest(
      location_.path(), location_.name,
      [&](ManifestEditor& editor) { saved = make_changes(editor, own); }, reporter_,
      existed_ ? "" : manifest_template("./" + schema), and_then);
  if (own_update) own_update->keep();
  if (existed_) return saved;
  try {
    write_atomically(location_.folder / schema, embedded::manifest_schema_json, Durable::no);
  } catch (const Error& error) {
    reporter_.warn(fmt::format("{}; only editors use that file", error.what()));
  }
  return saved;
}

}  // namespace provision
