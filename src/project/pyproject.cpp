#include "project/pyproject.h"

#include <set>

#include "util/text_file.h"

namespace provision {
namespace {

/// Reads `[dependency-groups]`. A fault in one group is no concern of those who use the others.
class GroupReader {
 public:
  GroupReader(const Toml& root, const std::string& file)
      : table_(root["dependency-groups"]), uv_(root["tool"]["uv"]), file_(file) {}

  void read(Pyproject& project) const {
    Strings names;
    for (const Toml& list : table_.items) names.push_back(normalize_name(list.name));
    if (uv_["dev-dependencies"]) add_unique(names, "dev");
    for (const std::string& name : names) {
      Requirements requirements;
      std::string problem = rivalry_of(name);
      if (problem.empty()) problem = collect(name, requirements);
      if (problem.empty()) {
        project.groups[name] = std::move(requirements);
      } else {
        project.unusable_groups[name] = problem;
      }
    }
  }

 private:
  std::string at(const Toml& value, const std::string& text) const {
    return fmt::format("{}:{}: {}", file_, value.line, redact_urls(text));
  }

  /// Returns what is wrong, if anything is.
  std::string collect(const std::string& group, Requirements& requirements) const {
    Strings names{group};
    for (size_t i = 0; i < names.size(); ++i) {
      const Toml& list = entry_named(table_, names[i]);
      if (list && !list.is(Toml::Kind::array)) return at(list, "it must be a list");
      std::vector<Toml> items = list.items;
      if (names[i] == "dev") append(items, uv_["dev-dependencies"].items);
      for (const Toml& item : items) {
        if (const Toml& included = item["include-group"]) {
          if (!entry_named(table_, normalize_name(included.text)))
            return at(item, fmt::format("there is no group `{}` to include", included.text));
          add_unique(names, normalize_name(included.text));
          continue;
        }
        const auto requirement = Requirement::parse(item.text);
        if (!requirement) return at(item, fmt::format("`{}` is not a requirement", item.text));
        requirements.push_back(*requirement);
      }
    }
    return "";
  }

  std::string rivalry_of(const std::string& group) const {
    for (const Toml& set : uv_["conflicts"].items) {
      for (const Toml& item : set.items) {
        if (normalize_name(item["group"].text) == group)
          return at(item, "it conflicts with another, and all groups are locked together");
      }
    }
    return "";
  }

  const Toml& table_;
  const Toml& uv_;
  const std::string& file_;
};

}  // namespace

Pyproject Pyproject::parse(std::string_view bytes, const std::string& file) {
  const Toml root = parse_toml(decode_text(bytes, file), file);
  const Toml& project = root["project"];
  Fields fields(file);
  const auto requirements_in = [&](const Toml& list) {
    Requirements requirements;
    for (const Toml* item : fields.list(list)) {
      if (const auto requirement = Requirement::parse(item->text)) {
        requirements.push_back(*requirement);
      } else {
        fields.problem(*item, fmt::format("`{}` is not a requirement", redact_urls(item->text)));
      }
    }
    return requirements;
  };
  Pyproject result{
      .file = file,
      .name = normalize_name(project["name"].text),
      .requires_python = project["requires-python"].text,
      .states_dependencies = project && !includes(project["dynamic"].strings(), "dependencies"),
      .dependencies = requirements_in(project["dependencies"])};
  for (const Toml& extra : project["optional-dependencies"].items)
    result.extras[normalize_name(extra.name)] = requirements_in(extra);
  fields.finish("write it as PEP 508 has it");
  GroupReader(root, file).read(result);
  return result;
}

Requirements Pyproject::expanded(const Requirements& requirements) const {
  constexpr size_t most_items = 200'000;
  Requirements result;
  Requirements pending = requirements;
  std::set<std::pair<std::string, std::string>> seen;
  for (size_t i = 0; i < pending.size(); ++i) {
    const Requirement requirement = pending[i];
    const auto is_stated = [&](const std::string& extra) { return extras.contains(extra); };
    if (requirement.name != name || !std::ranges::all_of(requirement.extras, is_stated)) {
      result.push_back(requirement);
      continue;
    }
    for (const std::string& extra : requirement.extras) {
      if (!seen.emplace(extra, requirement.marker).second) continue;
      for (Requirement each : extras.at(extra)) {
        // Extras that name each other would otherwise make ever longer markers.
        if (each.marker.empty() || !has(requirement.marker, each.marker))
          each.marker = both_markers(requirement.marker, each.marker);
        else
          each.marker = requirement.marker;
        pending.push_back(std::move(each));
      }
    }
    if (pending.size() > most_items + requirements.size())
      throw Error(Code::usage,
                  fmt::format("{}: extras that include each other are past the limit of {} "
                              "requirements in all",
                              file, most_items),
                  "have them include fewer others");
  }
  return result;
}

OwnFile OwnFile::of(const Manifest& manifest) {
  for (const std::string& path : manifest.requires_files) {
    if (is_pyproject(path)) return {path};
  }
  for (const Editable& editable : manifest.editables) {
    if (leads_only_up(editable.path))
      return {(fs::path(editable.path) / "pyproject.toml").lexically_normal(), &editable};
  }
  return {};
}

bool is_pyproject(const std::string& path) {
  return after_last(path, '/') == "pyproject.toml";
}

bool leads_only_up(const fs::path& folder) {
  return std::ranges::all_of(
      folder, [](const fs::path& part) { return part == "." || part == ".." || part.empty(); });
}

const Toml& entry_named(const Toml& table, const std::string& name) {
  const auto found = std::ranges::find_if(
      table.items, [&](const Toml& entry) { return normalize_name(entry.name) == name; });
  return found == table.items.end() ? table[""] : *found;
}

}  // namespace provision
