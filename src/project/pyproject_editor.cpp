#include "project/pyproject_editor.h"

namespace provision {
namespace {

using ListKind = PyprojectEditor::List::Kind;

Requirements requirements_written_in(const Toml& list) {
  Requirements requirements;
  for (const std::string& text : list.strings()) {
    if (const auto requirement = Requirement::parse(text)) requirements.push_back(*requirement);
  }
  return requirements;
}

}  // namespace

PyprojectEditor::PyprojectEditor(std::string_view bytes, const std::string& name)
    : file_(bytes, name),
      project_(Pyproject::parse(bytes, name)),
      root_(parse_toml(file_.text(), name)) {}

std::optional<PyprojectEditor::List> PyprojectEditor::list_for(const Scope& scope,
                                                               const Manifest& manifest) const {
  if (scope.is_whole()) return project_.states_dependencies ? std::optional(List{}) : std::nullopt;
  if (scope.kind == Scope::Kind::group && !manifest.groups.contains(scope.name))
    return List{ListKind::group, scope.name};
  for (const Requirement& requirement : manifest.requirements_in(scope)) {
    if (requirement.name == project_.name && requirement.extras.size() == 1 &&
        project_.extras.contains(requirement.extras[0]))
      return List{ListKind::extra, requirement.extras[0]};
  }
  return std::nullopt;
}

const Toml& PyprojectEditor::value_of(const List& list) const {
  if (list.kind == ListKind::dependencies) return root_["project"]["dependencies"];
  if (list.kind == ListKind::extra)
    return entry_named(root_["project"]["optional-dependencies"], list.name);
  const Toml& group = entry_named(root_["dependency-groups"], list.name);
  return group || list.name != "dev" ? group : root_["tool"]["uv"]["dev-dependencies"];
}

bool PyprojectEditor::has(const List& list, const std::string& package) const {
  const Requirements written = requirements_written_in(value_of(list));
  return find_named(written, package) != nullptr;
}

void PyprojectEditor::apply(const TomlEdits& edits) {
  if (edits.splices().empty()) return;
  file_.apply(edits.splices());
  try {
    project_ = Pyproject::parse(file_.bytes(), project_.file);
  } catch (const Error& error) {
    throw error.within("the change would make the file invalid, so it was not made")
        .with_hint("edit the file by hand");
  }
  root_ = parse_toml(file_.text(), project_.file);
}

std::vector<Change> PyprojectEditor::put(const List& list,
                                         std::vector<WrittenRequirement> requirements) {
  const Requirements old = requirements_written_in(value_of(list));
  for (WrittenRequirement& written : requirements) {
    const Requirement* same = find_named(old, written.requirement.name);
    if (same != nullptr && written.requirement.str() == same->name) written.requirement = *same;
  }
  TomlEdits edits(file_.text());
  const PutRequirements result = replace_requirements(value_of(list), requirements, edits);
  apply(edits);
  if (!result.added.empty()) add(list, result.added);
  return result.changes;
}

void PyprojectEditor::start(const List& list) {
  if (!value_of(list)) add(list, {});
}

void PyprojectEditor::add(const List& list, Strings texts) {
  std::ranges::sort(texts, {}, lower);
  const Strings items = each_of(texts, toml_string);
  const std::string whole =
      items.empty() ? "[]" : fmt::format("[\n    {},\n]", join(items, ",\n    "));
  const Toml& value = value_of(list);
  TomlEdits edits(file_.text());
  if (!value && list.kind == ListKind::dependencies) {
    edits.add_field(root_["project"], "dependencies = " + whole);
  } else if (const Toml& extras = root_["project"]["optional-dependencies"];
             !value && list.kind == ListKind::extra) {
    const std::string field = toml_key(list.name) + " = " + whole;
    if (extras) {
      edits.add_field(extras, field);
    } else {
      edits.append_block(fmt::format("[project.optional-dependencies]\n{}\n", field));
    }
  } else if (!value) {
    edits.add_fields(root_, "dependency-groups", {toml_key(list.name) + " = " + whole});
  } else if (file_.text().compare(value.begin, value.end - value.begin, "[]") == 0) {
    edits.replace(value.begin, value.end, whole);
  } else if (value.is(Toml::Kind::array)) {
    edits.insert_items(value, items);
  } else {
    throw Error(Code::usage,
                fmt::format("{}:{}: `{}` must be a list", project_.file, value.line, value.name),
                "put it in square brackets");
  }
  apply(edits);
}

size_t PyprojectEditor::remove(const std::string& package, const std::optional<List>& list) {
  std::vector<const Toml*> lists;
  if (list) {
    lists.push_back(&value_of(*list));
  } else {
    lists.push_back(&value_of({}));
    for (const Toml* table :
         {&root_["project"]["optional-dependencies"], &root_["dependency-groups"]})
      for (const Toml& each : table->items) lists.push_back(&each);
  }
  if (!list || *list == List{ListKind::group, "dev"})
    add_unique(lists, &root_["tool"]["uv"]["dev-dependencies"]);

  size_t count = 0;
  const auto goes = [&](const std::string& name) {
    // An extra that names another is no dependency on the project.
    const bool is_it = name == package && name != project_.name;
    count += is_it ? 1 : 0;
    return is_it;
  };
  TomlEdits edits(file_.text());
  for (const Toml* each : lists) erase_packages(*each, goes, edits);
  apply(edits);
  return count;
}

}  // namespace provision
