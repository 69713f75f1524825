#include "importing/one_list.h"

#include "importing/collector.h"

namespace provision {
namespace {

/// Whether the import has added nothing to what the project's list says of that package.
bool is_plain_copy(const Requirement& copy, const Requirements& list) {
  const auto variant_in = [](const Requirement& each) {
    return each.specifier.exact().value_or(Version{}).local;
  };
  return std::ranges::any_of(list, [&](const Requirement& own) {
    return own.name == copy.name && own.url == copy.url &&
           (variant_in(copy).empty() || variant_in(copy) == variant_in(own));
  });
}

class Referrer {
 public:
  Referrer(const Pyproject& project, Imported& imported) : project_(project), imported_(imported) {}

  /// Otherwise a package whose source was skipped would come from the index.
  bool covers(const Requirements& list, const Scope& scope) const {
    const Requirements copy = copy_in(scope);
    return std::ranges::all_of(list, [&](const Requirement& own) {
      return platforms_of(own.marker).empty() || find_named(copy, own.name) != nullptr ||
             (scope.kind != Scope::Kind::row && includes(imported_.supplied, own.name));
    });
  }

  void refer_to_dependencies() {
    const Requirements list = project_.expanded(project_.dependencies);
    std::erase_if(imported_.requirements[{}],
                  [&](const Requirement& copy) { return is_plain_copy(copy, list); });
  }

  void refer_to_groups() {
    for (const auto& [name, list] : project_.groups) {
      const Scope scope{Scope::Kind::group, name};
      if (!includes(imported_.groups, name)) {
        if (find_named(imported_.rows, name) == nullptr) imported_.requirements[scope];
      } else if (!project_.extras.contains(name) && is_whole_copy(project_.expanded(list), scope)) {
        imported_.requirements.erase(scope);
      } else {
        keep_copy(scope);
      }
    }
  }

  void refer_to_extras() {
    for (const auto& [name, list] : project_.extras) {
      const bool is_group = includes(imported_.groups, name);
      if (project_.groups.contains(name) ||
          (!is_group && find_named(imported_.rows, name) == nullptr))
        continue;
      const Scope scope{is_group ? Scope::Kind::group : Scope::Kind::row, name};
      if (is_whole_copy(project_.expanded(list), scope)) {
        imported_.requirements[scope] = {{project_.name, {name}}};
      } else {
        keep_copy(scope);
      }
    }
  }

 private:
  Requirements copy_in(const Scope& scope) const {
    const auto found = imported_.requirements.find(scope);
    return found == imported_.requirements.end() ? Requirements{} : found->second;
  }

  bool is_whole_copy(const Requirements& list, const Scope& scope) const {
    return covers(list, scope) && std::ranges::all_of(copy_in(scope), [&](const Requirement& copy) {
             return is_plain_copy(copy, list);
           });
  }

  void keep_copy(const Scope& scope) {
    imported_.requirements[scope];
    imported_.notes.push_back(
        fmt::format("{}: the {}: the manifest has its own copy, which is the one that counts",
                    project_.file, scope.describe()));
  }

  const Pyproject& project_;
  Imported& imported_;
};

}  // namespace

void refer_to_own_lists(const Pyproject& project, const fs::path& path, Imported& imported) {
  const bool is_editable = std::ranges::any_of(imported.editables, [&](const Editable& editable) {
    return is_same_file(fs::path(editable.path) / "pyproject.toml", path);
  });
  Referrer referrer(project, imported);
  if (!is_editable) {
    const bool has_lists = project.states_dependencies || !project.groups.empty();
    if (!has_lists || !referrer.covers(project.expanded(project.dependencies), {})) return;
    imported.own_file = path;
  }
  referrer.refer_to_dependencies();
  referrer.refer_to_groups();
  referrer.refer_to_extras();
  // `requires-python` and `.python-version` go on choosing it.
  imported.pythons.clear();
  std::erase(imported.notes, imported.python_note);
}

}  // namespace provision
