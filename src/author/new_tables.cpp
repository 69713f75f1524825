#include "author/new_tables.h"

#include <set>

namespace provision {
namespace {

std::string row_block(const DeclaredRow& row) {
  std::string block = "[[row]]\n";
  if (!row.name.empty()) block += fmt::format("name = {}\n", toml_string(row.name));
  block += fmt::format("key = {}\n", toml_string(row.key.str()));
  if (row.host_torch) block += "torch = \"host\"\n";
  if (!row.without.empty()) block += fmt::format("without = {}\n", toml_array(row.without));
  Strings variables;
  for (const auto& [name, value] : row.variables)
    variables.push_back(fmt::format("{} = {}", name, toml_string(value)));
  if (!variables.empty()) block += fmt::format("env = {{ {} }}\n", join(variables, ", "));
  return block;
}

}  // namespace

void add_indexes(const std::vector<IndexSpec>& indexes, ManifestEditor& editor, Strings& skipped) {
  std::set<std::string> names;
  for (const IndexSpec& index : editor.manifest().indexes) names.insert(index.name);
  Strings blocks;
  for (const IndexSpec& index : indexes) {
    if (!names.insert(index.name).second) {
      const IndexSpec* old = find_named(editor.manifest().indexes, index.name);
      if (old == nullptr || old->url != index.url || old->packages != index.packages)
        skipped.push_back(
            fmt::format("the index {}: the manifest already has one of that name", index.name));
      continue;
    }
    std::string block = fmt::format("[index.{}]\n", toml_key(index.name));
    if (!index.url.empty()) block += fmt::format("url = {}\n", toml_string(index.url));
    if (!index.packages.empty())
      block += fmt::format("packages = {}\n", toml_array(index.packages));
    if (index.is_extra) block += "extra = true\n";
    blocks.push_back(block);
  }
  editor.append_blocks(blocks);
}

void add_variables(Variables variables, ManifestEditor& editor, Strings& skipped) {
  for (const auto& [name, value] : editor.manifest().variables) {
    const auto same = variables.extract(name);
    if (same && same.mapped() != value)
      skipped.push_back(
          fmt::format("the variable {}: the manifest already has another value", name));
  }
  editor.add_variables(variables);
}

void add_sources(const std::vector<NewSource>& sources, ManifestEditor& editor) {
  std::set<std::string> names;
  std::set<std::string> addresses;
  for (const SourceSpec& source : editor.manifest().sources) {
    names.insert(source.name);
    addresses.insert(source.url);
  }
  Strings blocks;
  for (const NewSource& source : sources) {
    if (!addresses.insert(source.url).second) continue;
    std::string name = source.name;
    for (int number = 2; !names.insert(name).second; ++number)
      name = fmt::format("{}-{}", source.name, number);
    blocks.push_back(fmt::format("[source.{}]\nkind = {}\nurl = {}\n", toml_key(name),
                                 toml_string(source.kind), toml_string(source.url)));
  }
  editor.append_blocks(blocks);
}

std::vector<DeclaredRow> add_rows(const std::vector<DeclaredRow>& rows, ManifestEditor& editor) {
  std::set<std::string> labels;
  std::set<Key> keys;
  for (const DeclaredRow& row : editor.manifest().rows) {
    labels.insert(row.label());
    keys.insert(row.key);
  }
  std::vector<DeclaredRow> added;
  Strings blocks;
  for (const DeclaredRow& row : rows) {
    if ((row.name.empty() && keys.contains(row.key)) || !labels.insert(row.label()).second)
      continue;
    blocks.push_back(row_block(row));
    added.push_back(row);
  }
  editor.append_blocks(blocks);
  return added;
}

}  // namespace provision
