#pragma once

#include "project/requirement_edits.h"
#include "project/scope.h"
#include "util/file_update.h"

namespace provision {

/// Changes a manifest's text and nothing else: comments, order, encoding and line endings stay.
/// Each change parses the text again, so it takes many items at once. One that would make the
/// manifest invalid throws.
class ManifestEditor {
 public:
  /// Throws unless `bytes` are a valid manifest.
  ManifestEditor(std::string_view bytes, std::string name);

  /// Each replaces the source of its package's build with the same key or bytes, or else is added.
  std::vector<Change> put_pins(const std::vector<Pin>& pins);

  /// Each replaces a requirement on the same package with the same marker, or else is added.
  std::vector<Change> put_requirements(const std::vector<WrittenRequirement>& requirements,
                                       const Scope& scope = {},
                                       TomlEdits::Layout layout = TomlEdits::Layout::compact);

  /// Adds to a top-level list, such as `editable`.
  void add_to_list(const std::string& key, const Strings& values,
                   TomlEdits::Layout layout = TomlEdits::Layout::compact);
  /// Takes requirements out of a top-level list, such as `overrides`.
  void remove_from_list(const std::string& key, const Requirements& requirements);
  /// Sets a top-level text.
  void set_text(const std::string& key, const std::string& value);
  /// They must be new to [env].
  void add_variables(const Variables& variables);
  /// Adds those of the fields, such as `a = 1`, that a top-level table lacks.
  void add_fields(const std::string& table, Strings fields);
  void append_blocks(const Strings& blocks);
  struct Removal {
    std::string package;
    /// Only the pins with these key parts. Without it, all pins and requirements.
    std::optional<Key> key;
    /// With `key`, only the pin that has exactly that key, and this hash.
    std::string sha256;
    /// If it is a group or a row, only the requirements there, and the group's pins.
    Scope scope;
    /// An editable project, as the manifest has its path.
    std::string editable;
    /// The project's own file has had it, so its overrides and constraints stay.
    bool was_elsewhere = false;
  };
  /// Returns how many things each has removed.
  std::vector<size_t> remove(const std::vector<Removal>& removals);

  struct RowEdit {
    /// The row as it was read. It is an error if the manifest no longer has it.
    DeclaredRow row;
    std::optional<Key> key;
    /// Added to its `without`.
    Strings without;
  };
  /// At most one for each row.
  void edit_rows(const std::vector<RowEdit>& changes);

  const Manifest& manifest() const { return manifest_; }
  std::string bytes() const { return file_.bytes(); }

 private:
  void apply(const TomlEdits& edits);
  /// The table that holds a scope's list, and the list's key in it.
  std::pair<const Toml&, std::string> place_of(const Scope& scope) const;
  void add_requirements(const Strings& texts, const Scope& scope, TomlEdits::Layout layout);

  std::string name_;
  TextFile file_;
  Manifest manifest_;
  Toml root_;
};

/// The one way in which a manifest on disk changes. `edit` gets what the file holds at that moment,
/// and is called again if that changes. If there is no file it gets `start`, unless that is empty.
/// The change is taken back if `and_then` throws.
void edit_manifest(const fs::path& path, const std::string& name,
                   const std::function<void(ManifestEditor&)>& edit, Reporter& reporter,
                   const std::string& start = "", const std::function<void()>& and_then = {});

/// The commented manifest that `provision init` starts from.
std::string manifest_template(const std::string& schema);

}  // namespace provision
