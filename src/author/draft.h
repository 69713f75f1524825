#pragma once

#include "author/new_tables.h"
#include "author/own_edits.h"
#include "prebuilt/pinning.h"
#include "project/manifest_editor.h"
#include "project/project.h"

namespace provision {

/// What a command wants to change in a manifest. Finding that out can take minutes of downloads,
/// so the changes are only noted, and `save` makes them in the file as it is by then.
class Draft {
 public:
  /// A manifest that does not exist starts from the template. Throws if it is invalid.
  Draft(Location location, Reporter& reporter);

  const Location& location() const { return location_; }
  const fs::path& folder() const { return location_.folder; }
  /// As it was at the start.
  const Manifest& original() const { return original_; }

  /// Requirements go into the project's own pyproject.toml too, and out of it.
  void edit_own_project() { own_ = OwnText::of(original_, location_); }
  /// Makes a group of one of that file's extras, which may be new, and returns it.
  Scope use_extra(const std::string& name);
  /// That file as it was at the start, if it is edited.
  std::optional<Pyproject> own_project() const;
  /// Whether it is that of a cached environment, which is not in its own folder.
  bool is_cached() const { return location_.path().parent_path() != location_.folder; }

  /// The project as it would be if this were saved now.
  Project project(Http& http) const;

  void put(const Pin& pin);
  void put(const FoundPin& found);
  void put(const Requirement& requirement, const std::string& text, const Scope& scope = {});
  /// For a line of `file`. It is joined with what another file has put, and keeps the manifest's
  /// versions unless it states its own.
  void put_from_file(Requirement requirement, const Scope& scope, const std::string& file);
  void put_editable(const fs::path& project, const Strings& extras);
  void put_index(const IndexSpec& index) { indexes_.push_back(index); }
  /// For a top-level list of strings, such as `overrides`.
  void put_in_list(const std::string& key, const std::string& value);
  /// Takes out the overrides and constraints that `file` now states otherwise.
  void drop_restated(const Requirements& overrides, const Requirements& constraints,
                     const std::string& file);
  void put_python(const PythonVersion& version) { put_in_list("python", version.str()); }
  void put_platforms(const Strings& names) { append(lists_["platforms"], names); }
  void put_source(const std::string& name, const std::string& url, const std::string& kind) {
    sources_.push_back({name, url, kind});
  }
  void put_variables(const Variables& variables) {
    variables_.insert(variables.begin(), variables.end());
  }
  /// For a top-level text, such as `versions-from`.
  void put_text(const std::string& key, const std::string& value);
  /// Those of the fields, such as `a = 1`, that a top-level table lacks.
  void put_fields(const std::string& table, const Strings& fields) {
    append(fields_[table], fields);
  }
  /// Its requirements are put one by one.
  void declare_row(const DeclaredRow& row) { rows_.push_back(row); }
  /// Lists of requirements get a line for each.
  void write_one_a_line() { layout_ = TomlEdits::Layout::one_a_line; }
  /// `item` is a package's name, or the link or path that was added.
  void remove(const std::string& item, const std::optional<Key>& key, const Scope& scope = {}) {
    removals_.push_back({item, key, scope});
  }
  /// The other declared rows go without the pins of the package, unless it has pins already.
  void keep_to_row(const std::string& package, const std::string& row);
  /// It may be gone by then, since another pin with its key takes its place.
  void drop(const Pin& pin) { dropped_.push_back(pin); }
  void edit_row(const ManifestEditor::RowEdit& edit);
  /// Notes what could not be carried over.
  void skip(const std::string& what) { skipped_.push_back(what); }
  /// Notes what was carried over with a change.
  void note(const std::string& what) { notes_.push_back(what); }
  /// Lets one pinned Triton serve several versions of torch.
  void share_triton() { share_triton_ = true; }

  /// Whether a pin or a requirement of this name has been put.
  bool puts(const std::string& name) const { return find_named(entries_, name) != nullptr; }

  struct Entry {
    enum class Action { unchanged, added, replaced, removed };

    Action action = Action::added;
    std::string name;
    /// A pin's key, or a requirement's text.
    std::string detail;
    std::string sha256;
    /// For a pin from a source.
    std::optional<FoundPin> found;
    Scope scope;
    /// The project's own file, if the change is there.
    std::string file;
  };
  struct Saved {
    std::vector<Entry> entries;
    Strings skipped;
    Strings notes;
  };
  /// Nothing stays changed if `and_then` throws.
  Saved save(const std::function<void()>& and_then = {}) const;
  /// What saving would do.
  Saved preview() const;

 private:
  struct Removal {
    std::string item;
    std::optional<Key> key;
    Scope scope;
  };
  struct NewRequirements {
    std::vector<WrittenRequirement> written;
    /// Their places in `entries_`.
    std::vector<size_t> entries;
    /// By name and marker, with the manifest's own.
    std::map<std::pair<std::string, std::string>, Requirement> known;
    std::set<std::pair<std::string, std::string>> from_files;
  };

  /// What has been done in the project's own file. Requirements go by their places in `entries_`.
  struct OwnChanges {
    std::map<size_t, Change> put;
    std::set<size_t> not_for_manifest;
    /// For each of `removals_`.
    std::vector<size_t> removed;
  };

  OwnChanges change_own(PyprojectEditor& own) const;
  std::vector<size_t> remove_from_own(PyprojectEditor& own) const;
  Saved make_changes(ManifestEditor& editor, const OwnChanges& own) const;
  void put_requirements(ManifestEditor& editor, const OwnChanges& own,
                        std::vector<Entry>& entries) const;
  std::vector<Entry> drop_pins(ManifestEditor& editor) const;
  std::vector<Entry> remove_all(ManifestEditor& editor, const std::vector<size_t>& from_own) const;

  Location location_;
  Reporter& reporter_;
  bool existed_ = false;
  std::string original_bytes_;
  Manifest original_;
  std::optional<OwnText> own_;
  std::string extra_;
  /// In the order given. Those of pins and requirements get their actions when saved.
  std::vector<Entry> entries_;
  std::vector<Pin> pins_;
  std::vector<size_t> pin_entries_;
  std::map<Scope, NewRequirements> requirements_;
  TomlEdits::Layout layout_ = TomlEdits::Layout::compact;
  std::map<std::string, Strings> lists_;
  std::map<std::string, Requirements> restated_;
  std::map<std::string, std::string> texts_;
  std::map<std::string, Strings> fields_;
  Variables variables_;
  std::vector<NewSource> sources_;
  std::vector<IndexSpec> indexes_;
  std::vector<DeclaredRow> rows_;
  std::vector<Removal> removals_;
  std::vector<Pin> dropped_;
  std::vector<ManifestEditor::RowEdit> row_edits_;
  std::vector<ManifestEditor::RowEdit> exclusions_;
  Strings skipped_;
  Strings notes_;
  bool share_triton_ = false;
};

}  // namespace provision
