#include "install/inventory.h"

#include "util/error.h"
#include "util/mapped_file.h"
#include "util/parallel.h"

namespace provision {
namespace {

void refuse_newer(const Json& header, int supported, const Environment& environment) {
  if (number_of(header, "format") <= static_cast<uint64_t>(supported)) return;
  throw Error(Code::usage,
              fmt::format("{} was last changed by a newer provision", environment.prefix.string()),
              "upgrade provision");
}

Receipt parse_header(std::string_view text, const std::string& name,
                     const Environment& environment) {
  const Json header = parse_json(text.substr(0, text.find('\n')));
  refuse_newer(header, Receipt::format, environment);
  return {name, text_of(header, "dist-info"), text_of(header, "identity"),
          flag_of(header, "adopted")};
}

std::optional<Receipt> read_receipt(const Environment& environment, const std::string& name) {
  const std::string text = read_if_present(Receipt::path(environment, name)).value_or("");
  Receipt receipt = parse_header(text, name, environment);
  auto table = FileTable::parse(text);
  if (!table) return std::nullopt;
  receipt.files = std::move(table->files);
  return receipt;
}

/// conda keeps NAME-VERSION-BUILD.json for each of its packages, under a name that may not be
/// PyPI's.
Strings installed_by_conda(const Environment& environment,
                           const std::vector<Distribution>& distributions) {
  Strings names;
  for (const std::string& file : list_folder(environment.prefix / "conda-meta")) {
    Strings parts = split(file, '-');
    if (!file.ends_with(".json") || parts.size() < 3) continue;
    parts.resize(parts.size() - 2);
    names.push_back(normalize_name(join(parts, "-")));
  }
  if (environment.kind != Environment::Kind::conda) return names;
  for (const Distribution& distribution : distributions) {
    if (trim(distribution.info_file("INSTALLER")) == "conda") names.push_back(distribution.name);
  }
  return names;
}

}  // namespace

std::map<std::string, Receipt> Receipt::headers_in(const Environment& environment) {
  std::map<std::string, Receipt> receipts;
  for (const std::string& name : list_folder(environment.state() / "packages")) {
    with_mapped_file(path(environment, name), [&](std::string_view text) {
      receipts[name] = parse_header(text, name, environment);
    });
  }
  return receipts;
}

std::string Receipt::str() const {
  return format_table(dump_json({{"format", format},
                                 {"dist-info", dist_info},
                                 {"identity", identity},
                                 {"adopted", adopted}},
                                -1),
                      files);
}

std::string Distribution::info_file(std::string_view file) const {
  return read_if_present(site / info / file).value_or("");
}

Metadata Distribution::metadata() const {
  const std::string text = info_file(info.ends_with(".egg-info") ? "PKG-INFO" : "METADATA");
  try {
    return Metadata::parse(text);
  } catch (const Error&) {
    return {name, version};
  }
}

FileEntries Distribution::recorded_files() const {
  FileEntries files = parse_record(info_file("RECORD"));
  for (const std::string& line : lines(info_file("installed-files.txt")))
    files.push_back({(fs::path(info) / line).lexically_normal()});
  return files;
}

std::string Distribution::locate(const std::string& path) const {
  if (has(path, "./") || has(path, "//") || path.starts_with('/') || path.ends_with('.'))
    return (site / path).lexically_normal();
  return fmt::format("{}/{}", site.native(), path);
}

bool Distribution::is_anothers() const {
  const std::string installer = trim(info_file("INSTALLER"));
  return !installer.empty() && installer != "provision";
}

std::optional<Distribution> Distribution::at(const fs::path& site, const std::string& info) {
  if (!info.ends_with(".dist-info") && !info.ends_with(".egg-info")) return std::nullopt;
  const std::string stem = info.substr(0, info.rfind('.'));
  size_t dash = stem.find('-');
  while (dash != std::string::npos && !is_digit(stem[dash + 1])) dash = stem.find('-', dash + 1);
  const std::string version = dash == std::string::npos ? "" : before(stem.substr(dash + 1), "-py");
  // pip renames a package to "~ame" while it removes it.
  if (!is_valid_name(stem.substr(0, dash))) return std::nullopt;
  return Distribution{normalize_name(stem.substr(0, dash)), version, site, info};
}

std::vector<Distribution> list_distributions(const std::vector<fs::path>& sites) {
  std::vector<Distribution> distributions;
  for (const fs::path& site : sites) {
    for (const std::string& info : list_folder(site)) {
      if (auto distribution = Distribution::at(site, info))
        distributions.push_back(std::move(*distribution));
    }
  }
  return distributions;
}

Inventory Inventory::of(const Environment& environment) {
  Inventory inventory{list_distributions(environment.sites())};
  inventory.of_conda = installed_by_conda(environment, inventory.distributions);
  const Strings names = list_folder(environment.state() / "packages");
  std::vector<std::optional<Receipt>> receipts(names.size());
  parallel_for(names.size(), 2,
               [&](size_t i) { receipts[i] = read_receipt(environment, names[i]); });
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string& name = names[i];
    std::optional<Receipt>& receipt = receipts[i];
    const auto owner =
        std::ranges::find_if(inventory.distributions, [&](const Distribution& distribution) {
          return receipt && distribution.info == receipt->dist_info &&
                 (receipt->adopted || !distribution.is_anothers());
        });
    if (owner == inventory.distributions.end()) {
      inventory.orphaned_receipts.push_back(name);
    } else {
      owner->name = name;
      owner->receipt = std::move(receipt);
    }
  }
  return inventory;
}

State State::of(const Environment& environment) {
  return parse(read_if_present(path(environment)).value_or(""), environment);
}

State State::parse(std::string_view text, const Environment& environment) {
  const Json state = parse_json(text);
  refuse_newer(state, format, environment);
  Variables variables;
  const Json& stored = member(state, "env");
  for (const auto& [name, value] : stored.items()) variables[name] = text_of(stored, name.c_str());
  OwnProjects projects = OwnProjects::editable;
  if (flag_of(state, "no-editable")) projects = OwnProjects::copied;
  if (flag_of(state, "no-project")) projects = OwnProjects::left_out;
  return {text_of(state, "row"),
          text_of(state, "checked"),
          member(state, "findings"),
          strings_of(state, "skipped"),
          text_of(state, "python"),
          strings_of(state, "groups"),
          variables,
          text_of(state, "manifest"),
          projects,
          to_archs(strings_of(state, "gpus"))};
}

std::string State::manifest_of(const fs::path& prefix) {
  const std::string state = read_if_allowed(path({.prefix = prefix})).value_or("");
  return text_of(parse_json(state), "manifest");
}

std::string State::str() const {
  Json state{{"format", format},     {"row", row},         {"checked", checked},
             {"findings", findings}, {"skipped", skipped}, {"python", python}};
  if (!groups.empty()) state["groups"] = groups;
  if (!variables.empty()) state["env"] = variables;
  if (!manifest.empty()) state["manifest"] = manifest;
  if (projects == OwnProjects::copied) state["no-editable"] = true;
  if (projects == OwnProjects::left_out) state["no-project"] = true;
  if (!gpus.empty()) state["gpus"] = to_strings(gpus);
  return dump_json(state) + "\n";
}

std::string bytecode_of(std::string_view source, const PythonVersion& python) {
  const size_t name = source.rfind('/') + 1;
  source.remove_suffix(std::string_view(".py").size());
  return fmt::format("{}__pycache__/{}.cpython-{}.pyc", source.substr(0, name), source.substr(name),
                     replace_all(python.number().str(), ".", ""));
}

}  // namespace provision
