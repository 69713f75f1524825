#include "project/pyproject.h"

#include <set>

#include "util/text_file.h"

namespace provision {
namespace {

constexpr size_t most_included = 200'000;
constexpr const char* past_the_limit =
    "extras and groups that include each other are past the limit of 200,000 requirements in all";

/// Reads `[dependency-groups]`. A fault in one group is no concern of those who use the others.
class GroupReader {
 public:
  GroupReader(const Toml& root, const std::string& file) : uv_(root["tool"]["uv"]), file_(file) {
    for (const Toml& list : root["dependency-groups"].items)
      lists_[normalize_name(list.name)].push_back(&list);
    if (const Toml& list = uv_["dev-dependencies"]) lists_["dev"].push_back(&list);
  }

  void read(Pyproject& project) {
    for (const auto& [name, lists] : lists_) {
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
  std::string collect(const std::string& group, Requirements& requirements) {
    std::set<std::string> included{group};
    std::vector<const Toml*> lists = lists_.at(group);
    for (size_t i = 0; i < lists.size(); ++i) {
      const Toml& list = *lists[i];
      if (!list.is(Toml::Kind::array)) return at(list, "it must be a list");
      items_read_ += list.items.size();
      if (items_read_ > most_included) return at(list, past_the_limit);
      for (const Toml& item : list.items) {
        if (const Toml& other = item["include-group"]) {
          const auto found = lists_.find(normalize_name(other.text));
          if (found == lists_.end())
            return at(item, fmt::format("there is no group `{}` to include", other.text));
          if (included.insert(found->first).second) append(lists, found->second);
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

  const Toml& uv_;
  const std::string& file_;
  std::map<std::string, std::vector<const Toml*>> lists_;
  size_t items_read_ = 0;
};

/// The source that takes a package away from the index on Linux, where this extra or group has it.
const Toml* placing_source(const Toml& sources, const std::string& list) {
  const auto places = [&](const Toml& source) {
    const std::string only_in = normalize_name(source["extra"].text + source["group"].text);
    return (source["git"] || source["url"] || source["path"] || source["workspace"].is_true()) &&
           (only_in.empty() || only_in == list) &&
           evaluate_marker(source["marker"].text, marker_values({3, 12}, "x86_64"), list)
               .value_or(true);
  };
  if (!sources.is(Toml::Kind::array)) return places(sources) ? &sources : nullptr;
  const auto found = std::ranges::find_if(sources.items, places);
  return found == sources.items.end() ? nullptr : &*found;
}

std::map<std::string, std::string> placed_packages(const Toml& root) {
  const Toml& uv = root["tool"]["uv"];
  std::map<std::string, const Toml*> sources;
  for (const Toml& source : uv["sources"].items) sources[normalize_name(source.name)] = &source;
  std::map<std::string, std::string> placed;
  const auto read = [&](const Toml& list, const std::string& list_name) {
    for (const std::string& text : list.strings()) {
      const std::string name = Requirement::parse(text).value_or(Requirement{}).name;
      if (!sources.contains(name)) continue;
      if (const Toml* source = placing_source(*sources.at(name), list_name)) {
        placed[name] = (*source)["path"].text;
      } else {
        sources.erase(name);
        placed.erase(name);
      }
    }
  };
  read(root["project"]["dependencies"], "");
  read(uv["dev-dependencies"], "dev");
  for (const Toml* table : {&root["project"]["optional-dependencies"], &root["dependency-groups"]})
    for (const Toml& list : table->items) read(list, normalize_name(list.name));
  return placed;
}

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
      .states_extras = project && !includes(project["dynamic"].strings(), "optional-dependencies"),
      .dependencies = requirements_in(project["dependencies"])};
  for (const Toml& extra : project["optional-dependencies"].items)
    result.extras[normalize_name(extra.name)] = requirements_in(extra);
  try {
    fields.finish("write it as PEP 508 has it");
  } catch (const Error& error) {
    result.fault = error;
  }
  const Toml& uv = root["tool"]["uv"];
  result.exclude_newer = Cutoff::parse(uv["exclude-newer"].text).value_or(Cutoff{});
  result.constraints = requirements_in(uv["constraint-dependencies"]);
  result.overrides = requirements_in(uv["override-dependencies"]);
  result.placed = placed_packages(root);
  GroupReader(root, file).read(result);
  return result;
}

Requirements Pyproject::expanded(const Requirements& requirements) const {
  /// With the markers of the requirements that have led to it.
  struct Pending {
    const Requirement* requirement;
    std::set<std::string> markers;
  };
  std::vector<Pending> pending;
  for (const Requirement& requirement : requirements) pending.push_back({&requirement});
  Requirements result;
  std::set<std::pair<std::string, std::set<std::string>>> seen;
  size_t work = 0;
  for (size_t i = 0; i < pending.size(); ++i) {
    Requirement requirement = *pending[i].requirement;
    std::set<std::string> markers = std::move(pending[i].markers);
    if (!requirement.marker.empty()) markers.insert(requirement.marker);
    const auto is_stated = [&](const std::string& extra) { return extras.contains(extra); };
    if (requirement.name != name || !std::ranges::all_of(requirement.extras, is_stated)) {
      requirement.marker.clear();
      for (const std::string& marker : markers)
        requirement.marker = both_markers(requirement.marker, marker);
      result.push_back(std::move(requirement));
      continue;
    }
    for (const std::string& extra : requirement.extras) {
      if (!seen.emplace(extra, markers).second) continue;
      work += extras.at(extra).size() * (1 + markers.size());
      if (work > most_included)
        throw Error(Code::usage, fmt::format("{}: {}", file, past_the_limit),
                    "have them include fewer others");
      for (const Requirement& each : extras.at(extra)) pending.push_back({&each, markers});
    }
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
