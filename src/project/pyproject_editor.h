#pragma once

#include "project/pyproject.h"
#include "project/requirement_edits.h"

namespace provision {

/// Changes the lists of a pyproject.toml, and no other byte of it.
class PyprojectEditor {
 public:
  struct List {
    enum class Kind { dependencies, extra, group };

    Kind kind = Kind::dependencies;
    std::string name;

    auto operator<=>(const List&) const = default;
  };

  PyprojectEditor(std::string_view bytes, const std::string& name);

  /// Its list for a scope of the manifest; nothing if the manifest keeps that itself.
  std::optional<List> list_for(const Scope& scope, const Manifest& manifest) const;
  bool has(const List& list, const std::string& package) const;

  /// Writes it as an empty list, unless it is there.
  void start(const List& list);
  /// Each replaces a requirement on the same package with the same marker, or else is added. A bare
  /// name leaves the versions that are there.
  std::vector<Change> put(const List& list, std::vector<WrittenRequirement> requirements);
  /// From one list, or from all. Returns how many requirements went.
  size_t remove(const std::string& package, const std::optional<List>& list);

  const Pyproject& project() const { return project_; }
  std::string bytes() const { return file_.bytes(); }

 private:
  const Toml& value_of(const List& list) const;
  void add(const List& list, Strings texts);
  void apply(const TomlEdits& edits);

  TextFile file_;
  Pyproject project_;
  Toml root_;
};

}  // namespace provision
