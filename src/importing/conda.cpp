#include "importing/readers.h"
#include "project/yaml.h"

namespace provision {
namespace {

constexpr const char* conda_hint = "give a file as `conda env create` takes it";

size_t line_number(const YAML::Node& node) {
  return std::max(node.Mark().line, 0) + 1;
}

/// Reads "channel::name=1.2=build", "name >=1.2,<2" and "name 1.2 build".
CondaPackage parse_match_spec(const std::string& text) {
  const std::string spec = trim(has(text, "::") ? after(text, "::") : text);
  const size_t name_end = std::min(spec.find_first_of(" \t<>=!~["), spec.size());
  CondaPackage package{lower(spec.substr(0, name_end)), trim(spec.substr(name_end))};
  std::string& versions = package.versions;
  for (size_t i = 1; i + 1 < versions.size(); ++i) {
    const bool after_version = is_alnum(versions[i - 1]) || versions[i - 1] == '*';
    const bool before_build = is_alnum(versions[i + 1]) || versions[i + 1] == '*';
    if (!after_version || !before_build || (versions[i] != '=' && versions[i] != ' ')) continue;
    package.build = versions.substr(i + 1);
    versions.resize(i);
  }
  return package;
}

/// conda hands the list to pip as a file. Here each item keeps its line in that.
void read_pip_list(const YAML::Node& list, Collector& collector) {
  std::vector<RequirementsFile::Line> lines;
  for (const YAML::Node& item : list) {
    if (item.IsScalar()) {
      lines.push_back({item.Scalar(), line_number(item)});
    } else if (!item.IsNull()) {
      collector.skip(collector.line_of(line_number(item)), "this item of `pip`",
                     "it is not text; put it in quotes");
    }
  }
  read_requirements(RequirementsFile::of_lines(collector.path(), lines, collector.settings().read),
                    collector);
}

void read_dependencies(const YAML::Node& list, Collector& collector) {
  for (const YAML::Node& item : list) {
    const std::string line = collector.line_of(line_number(item));
    if (item.IsScalar()) {
      read_conda_package(parse_match_spec(item.Scalar()), line, collector.main(), collector);
    } else if (item.IsMap() && item.size() == 1 && item["pip"] && item["pip"].IsSequence()) {
      read_pip_list(item["pip"], collector);
    } else if (!item.IsNull()) {
      collector.skip(line, "this item", "it is neither a package nor a `pip:` list");
    }
  }
}

void read_environment(const YAML::Node& root, Collector& collector) {
  if (!root.IsMap() || !root["dependencies"] || !root["dependencies"].IsSequence()) {
    throw Error(Code::usage,
                fmt::format("{} is not a conda environment: it has no list of `dependencies`",
                            collector.path().string()),
                conda_hint);
  }
  for (const auto& field : root) {
    const std::string name = field.first.Scalar();
    if (name == "dependencies" && field.second.IsSequence()) {
      read_dependencies(field.second, collector);
    } else if (name == "variables" && field.second.IsMap()) {
      for (const auto& variable : field.second) {
        const std::string line = collector.line_of(line_number(variable.first));
        if (variable.second.IsScalar()) {
          collector.set_variable(variable.first.Scalar(), variable.second.Scalar(), line,
                                 collector.main());
        } else {
          collector.skip(line, variable.first.Scalar(), "its value is not text");
        }
      }
    } else if (!includes(Strings{"name", "channels", "prefix"}, name)) {
      collector.skip(collector.line_of(line_number(field.first)), fmt::format("`{}`", name),
                     "it has no counterpart");
    }
  }
}

}  // namespace

void read_conda(const std::string& text, Collector& collector) {
  constexpr uint64_t most_values = 100'000;
  const std::vector<YAML::Node> documents = parse_yaml(text, collector.path(), most_values);
  read_environment(documents.empty() ? YAML::Node() : documents[0], collector);
  for (size_t i = 1; i < documents.size(); ++i) {
    if (!documents[i].IsNull())
      collector.skip(collector.line_of(line_number(documents[i])), "this document",
                     "only the first is read");
  }
}

}  // namespace provision
