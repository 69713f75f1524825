#include "prebuilt/catalogue.h"

#include "embedded/catalogue.toml.h"

namespace provision {

const Catalogue& Catalogue::built_in() {
  static const Catalogue catalogue = parse(embedded::catalogue_toml, "catalogue.toml");
  return catalogue;
}

Catalogue Catalogue::parse(std::string_view text, const std::string& file) {
  const Toml root = parse_toml(text, file);
  Fields fields(file);
  fields.expect_table(root, "the catalogue", {"source", "package", "build"});
  Catalogue catalogue{.sources = parse_sources(root["source"], fields),
                      .recipes = parse_builds(root["build"], fields)};
  for (const Toml& table : root["package"].items) {
    if (!fields.expect_table(table, table.name, {"pypi", "stable-from"})) continue;
    catalogue.packages.push_back({table.name, fields.flag(table["pypi"], true),
                                  Version::of(fields.text(table["stable-from"]))});
  }
  for (const SourceSpec& source : catalogue.sources) {
    if (source.trust == SourceSpec::Trust::own || source.by.empty() || source.packages.empty())
      fields.problem(source.line, source.name + " needs `trust`, `by` and `packages`");
    for (const std::string& name : source.packages) {
      if (catalogue.package(name) == nullptr)
        fields.problem(source.line, name + " needs a line in [package]");
    }
  }
  fields.finish("correct the catalogue");
  std::ranges::stable_sort(catalogue.sources, {}, &SourceSpec::trust);
  return catalogue;
}

bool Catalogue::is_missing_from_pypi(const std::string& name) const {
  const Package* known = package(name);
  return known != nullptr && !known->on_pypi;
}

const Catalogue::Package* Catalogue::package(const std::string& name) const {
  if (const Package* exact = find_named(packages, name)) return exact;
  const auto found = std::ranges::find_if(
      packages, [&](const Package& each) { return glob_matches(each.name, name); });
  return found == packages.end() ? nullptr : &*found;
}

}  // namespace provision
