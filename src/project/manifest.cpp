#include "project/manifest.h"

#include <set>

#include "project/pin_parser.h"
#include "project/variables.h"
#include "spec/key_scanner.h"
#include "util/text_file.h"

namespace provision {
namespace {

Strings parse_names(const Toml& list, Fields& fields) {
  Strings names;
  for (const Toml* item : fields.list(list)) {
    if (!is_valid_name(trim(item->text)))
      fields.problem(
          *item, fmt::format("`{}` in `{}` is not the name of a package", item->text, list.name));
    names.push_back(normalize_name(trim(item->text)));
  }
  return names;
}

template <class Choice>
std::vector<Choice> parse_choices(const Toml& list, Choice (*normalize)(std::string_view),
                                  std::string_view example, Fields& fields) {
  std::vector<Choice> values;
  for (const Toml* item : fields.list(list)) {
    const Choice value = normalize(item->text);
    if (value.empty())
      fields.problem(*item, fmt::format("`{}` is not valid in `{}`; write it like {}", item->text,
                                        list.name, example));
    if (!value.empty()) add_unique(values, value);
  }
  return values;
}

bool is_ascii_control(char c) {
  return (static_cast<uint8_t>(c) < 0x20 && c != '\t') || c == 0x7F;
}

bool parse_host_torch(const Toml& value, Fields& fields) {
  if (value && value.text != "host")
    fields.problem(value,
                   "`torch` can only be \"host\"; state a version in a key, as in key = "
                   "\"torch2.10.0+cu128\"");
  return value.text == "host";
}

std::optional<Nvcc> parse_nvcc(const Toml& value, Fields& fields) {
  if (!value) return std::nullopt;
  if (value.is(Toml::Kind::boolean)) return value.is_true() ? Nvcc::always : Nvcc::never;
  if (!value.is(Toml::Kind::string) || value.text != "auto")
    fields.problem(value,
                   "`nvcc` must be \"auto\", or true or false with no quotes; its version follows "
                   "the row's CUDA");
  return Nvcc::automatic;
}

Archs parse_kernels(const Toml& list, Fields& fields) {
  Archs gpus;
  for (const Toml* item : fields.list(list)) {
    std::optional<Arch> arch = Arch::parse(item->text);
    if (!arch) arch = arch_of_model(item->text);
    if (arch && arch->runs_cuda()) {
      gpus.push_back(arch->processor());
    } else {
      fields.problem(
          *item, fmt::format("`{}` in `kernels` is no GPU of NVIDIA's; write it like \"sm90\" or "
                             "\"h100\"",
                             item->text));
    }
  }
  sort_unique(gpus);
  return gpus;
}

void parse_rows(const Toml& rows, Manifest& manifest, Fields& fields) {
  if (rows && !rows.is(Toml::Kind::array))
    fields.problem(rows, "write each row as [[row]], with double brackets");
  if (!rows.is(Toml::Kind::array)) return;
  if (rows.items.size() > Manifest::most_rows) {
    fields.problem(rows,
                   fmt::format("there are more than the limit of {} rows", Manifest::most_rows));
    return;
  }
  std::set<std::string> names;
  for (const Toml& table : rows.items) {
    if (!fields.expect_table(table, "a row",
                             {"key", "name", "requires", "without", "torch", "env", "nvcc"},
                             top_level_fields()))
      continue;
    DeclaredRow row{fields.text(table["name"]), parse_key_field(table["key"], fields),
                    parse_requirements(table["requires"], fields)};
    row.host_torch = parse_host_torch(table["torch"], fields) || manifest.host_torch;
    row.line = table.line;
    row.nvcc = parse_nvcc(table["nvcc"], fields);
    if (!table["key"] && !row.host_torch)
      fields.problem(table, "a row needs a `key`, such as \"torch2.10.0+cu128-py3.12\"");
    if (table["name"] && (row.name.empty() || std::ranges::any_of(row.name, is_ascii_control)))
      fields.problem(table["name"], "a row's `name` must be one line of text");
    if (!names.insert(row.label()).second) {
      fields.problem(table, fmt::format("two rows are called `{}`; give each its own `name`",
                                        row.name.empty() ? row.key.str() : row.name));
    }
    row.without = parse_names(table["without"], fields);
    row.variables = parse_variables(table["env"], fields);
    manifest.rows.push_back(std::move(row));
  }
}

void parse_indexes(const Toml& indexes, Manifest& manifest, Fields& fields) {
  if (!fields.expect_table(indexes, "`index`, written [index.NAME],", {})) return;
  for (const Toml& table : indexes.items) {
    if (!fields.expect_table(table, fmt::format("[index.{}]", table.name),
                             {"url", "packages", "extra"}, top_level_fields()))
      continue;
    IndexSpec index{normalize_name(table.name), trim(fields.text(table["url"]))};
    const bool built_in = IndexRef{index.name}.is_built_in();
    if (!is_valid_name(table.name))
      fields.problem(table, fmt::format("`{}` is not valid as the name of an index", table.name));
    if ((table["url"] || !built_in) && !Url::parse(index.url))
      fields.problem(table, fmt::format("[index.{}] needs a `url`, such as \"https://host/simple\"",
                                        table.name));
    for (const std::string& pattern : fields.texts(table["packages"]))
      index.packages.push_back(normalize_name(trim(pattern)));
    index.is_extra = table["extra"].is_true();
    if (table["extra"] && !table["extra"].is(Toml::Kind::boolean))
      fields.problem(table["extra"], "`extra` must be true or false");
    if (!built_in && !index.is_extra && index.packages.empty())
      fields.problem(
          table, fmt::format("[index.{}] needs `packages`: the names, or globs, that come from it",
                             table.name));
    manifest.indexes.push_back(std::move(index));
  }
}

CheckSpec parse_check(const Toml& table, Fields& fields) {
  if (!fields.expect_table(table, "[check]", {"skip", "test", "import"}, top_level_fields()))
    return {};
  return {parse_names(table["skip"], fields), fields.text(table["test"]),
          fields.flag(table["import"], true)};
}

Requirements parse_constraints(const Toml& list, Fields& fields) {
  Requirements constraints = parse_requirements(list, fields);
  for (const Requirement& constraint : constraints) {
    if (constraint.url.empty() && constraint.extras.empty()) continue;
    fields.problem(list, fmt::format("a constraint only limits versions; for an address or extras, "
                                     "put {} in `overrides` or `requires`",
                                     constraint.name));
  }
  return constraints;
}

Cutoff parse_cutoff(const Toml& value, Fields& fields) {
  if (!value || (value.is(Toml::Kind::boolean) && !value.is_true())) return {};
  const std::optional<Cutoff> cutoff = Cutoff::parse(value.text);
  if (!cutoff)
    fields.problem(value, fmt::format("`{}` must be an age in hours, days or weeks, a date or "
                                      "false; write it like {}",
                                      value.name, Cutoff::examples));
  return cutoff.value_or(Cutoff{});
}

CoolingOff parse_cooling_off(const Toml& root, Fields& fields) {
  CoolingOff cooling_off{parse_cutoff(root["exclude-newer"], fields)};
  const Toml& table = root["exclude-newer-package"];
  if (!fields.expect_table(table, "`exclude-newer-package`, written { NAME = false },", {}))
    return cooling_off;
  for (const Toml& item : table.items)
    cooling_off.exceptions[normalize_name(item.name)] = parse_cutoff(item, fields);
  return cooling_off;
}

Groups parse_groups(const Toml& table, Fields& fields) {
  Groups groups;
  if (!fields.expect_table(table, "[groups]", {})) return groups;
  for (const Toml& list : table.items) {
    const bool is_likely_name =
        includes(words("build check env image kernels source torch"), list.name) ||
        (list.name == "nvcc" && list.is(Toml::Kind::array));
    if (includes(top_level_fields(), list.name) && !is_likely_name) {
      fields.problem(
          list, fmt::format("`{}` belongs at the top of the file, above every [table]", list.name));
    } else if (!is_valid_name(list.name)) {
      fields.problem(list, fmt::format("`{}` is not valid as the name of a group", list.name));
    } else if (!groups.emplace(normalize_name(list.name), parse_requirements(list, fields))
                    .second) {
      fields.problem(list, fmt::format("two groups are called `{}`", normalize_name(list.name)));
    }
  }
  return groups;
}

}  // namespace

Editable Editable::parse(std::string_view text) {
  const std::string trimmed = trim(text);
  const size_t bracket = trimmed.ends_with(']') ? trimmed.rfind('[') : std::string::npos;
  Editable editable{fs::path(trim(trimmed.substr(0, bracket))).lexically_normal()};
  if (editable.path.size() > 1 && editable.path.ends_with('/')) editable.path.pop_back();
  for (const std::string& extra :
       words(bracket == std::string::npos ? "" : trimmed.substr(bracket), "[], "))
    editable.extras.push_back(normalize_name(extra));
  sort_unique(editable.extras);
  return editable;
}

Manifest Manifest::parse(std::string_view bytes, const std::string& name) {
  if (bytes.size() > most_bytes)
    throw Error(Code::usage,
                fmt::format("{} is larger than the limit of {}", name, human_bytes(most_bytes)),
                "check that this is the right file");
  return of(parse_toml(decode_text(bytes, name), name), name);
}

Manifest Manifest::of(const Toml& root, const std::string& name) {
  Fields fields(name);
  fields.check_format(root["format"], format);
  if (root["project"] || root["workspace"])
    throw Error(Code::usage, fmt::format("{} is not a provision manifest", name),
                fmt::format("convert it with `provision import {}`", name));
  fields.expect_table(root, "the manifest", top_level_fields());
  Manifest manifest{.name = name};
  manifest.host_torch = parse_host_torch(root["torch"], fields);
  manifest.nvcc = parse_nvcc(root["nvcc"], fields).value_or(Nvcc::automatic);
  if (root["kernels"]) manifest.kernels = parse_kernels(root["kernels"], fields);
  manifest.pins = parse_pins(root["wheels"], fields);
  manifest.builds = parse_builds(root["build"], fields);
  manifest.sources = parse_sources(root["source"], fields);
  parse_rows(root["row"], manifest, fields);
  parse_indexes(root["index"], manifest, fields);
  manifest.check = parse_check(root["check"], fields);
  manifest.image = parse_image(root["image"], fields);
  manifest.requirements = parse_requirements(root["requires"], fields);
  manifest.overrides = parse_requirements(root["overrides"], fields);
  manifest.constraints = parse_constraints(root["constraints"], fields);
  manifest.without = parse_names(root["without"], fields);
  manifest.groups = parse_groups(root["groups"], fields);
  manifest.default_groups = each_of(fields.texts(root["default-groups"]), normalize_name);
  manifest.cooling_off = parse_cooling_off(root, fields);
  manifest.allowed_pth = fields.texts(root["allow-pth"]);
  manifest.variables = parse_variables(root["env"], fields);
  manifest.versions_from = fields.text(root["versions-from"]);
  manifest.requires_files = fields.texts(root["requires-files"]);
  for (const std::string& text : fields.texts(root["editable"]))
    manifest.editables.push_back(Editable::parse(text));
  manifest.pythons = parse_choices(root["python"], PythonVersion::of, "\"3.12\"", fields);
  manifest.platforms =
      parse_choices(root["platforms"], normalize_platform, "\"x86_64\" or \"aarch64\"", fields);
  manifest.glibc = fields.text(root["glibc"]);
  if (const Version glibc = Version::of(manifest.glibc);
      root["glibc"].is(Toml::Kind::string) && (glibc.part(0) != 2 || glibc.release.size() != 2)) {
    fields.problem(root["glibc"], "`glibc` must be a version such as \"2.28\"");
  }
  fields.finish("correct the manifest; `provision add URL` writes pins for you");
  return manifest;
}

const DeclaredRow& Manifest::require_row(const std::string& label) const {
  Strings labels;
  for (const DeclaredRow& row : rows) {
    if (row.label() == label) return row;
    labels.push_back(row.label());
  }
  const auto scan = scan_key(label, Scan::search);
  const auto has_those_parts = [&](const DeclaredRow& row) {
    return scan.key != Key{} && refines(row.key, scan.key);
  };
  if (std::ranges::count_if(rows, has_those_parts) == 1)
    return *std::ranges::find_if(rows, has_those_parts);
  throw Error(Code::usage,
              fmt::format("`{}` does not name one declared row of {}{}", label, name,
                          did_you_mean(label, labels)),
              rows.empty() ? "its rows are derived from the pins; declare them with [[row]] first"
                           : fmt::format("the rows are {}", join_some(labels, 20)));
}

Requirements Manifest::requirements_in(const Scope& scope) const {
  if (scope.is_whole()) return requirements;
  if (scope.kind == Scope::Kind::group)
    return groups.contains(scope.name) ? groups.at(scope.name) : Requirements{};
  const auto row = std::ranges::find(rows, scope.name, &DeclaredRow::label);
  return row == rows.end() ? Requirements{} : row->requirements;
}

IndexRef Manifest::index_for(const std::string& package) const {
  const IndexRef claimed{index_of(package)};
  return claimed.empty() ? IndexRef::pypi() : claimed;
}

std::string Manifest::index_of(const std::string& package) const {
  // A name spelled out beats a glob in another index.
  for (const IndexSpec& index : indexes) {
    if (includes(index.packages, package)) return index.name;
  }
  for (const IndexSpec& index : indexes) {
    if (std::ranges::any_of(index.packages, [&](const std::string& pattern) {
          return glob_matches(pattern, package);
        }))
      return index.name;
  }
  return "";
}

}  // namespace provision
