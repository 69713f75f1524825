#include "project/build_spec.h"

#include "project/pin_parser.h"
#include "spec/url.h"

namespace provision {

std::vector<BuildSpec> parse_builds(const Toml& builds, Fields& fields) {
  std::vector<BuildSpec> specs;
  if (!fields.expect_table(builds, "`build`, written [build.NAME],", {})) return specs;
  for (const Toml& table : builds.items) {
    if (!fields.expect_table(table, fmt::format("[build.{}]", table.name),
                             {"source", "sha256", "env", "requires", "overrides"},
                             top_level_fields()))
      continue;
    BuildSpec build{normalize_name(table.name), trim(fields.text(table["source"])),
                    fields.sha256(table["sha256"])};
    build.requirements = parse_requirements(table["requires"], fields);
    build.overrides = parse_requirements(table["overrides"], fields);
    if (!is_valid_name(table.name))
      fields.problem(table, fmt::format("`{}` is not a package name", table.name));
    if (const auto named = Requirement::parse(build.source); named && !named->url.empty())
      build.source = named->url;
    if (build.source.empty())
      fields.problem(
          table,
          fmt::format("[build.{}] needs a `source`: a requirement, an sdist or git URL, or a path",
                      table.name));
    if (const auto url = Url::parse(build.source); url && url->is_served()) {
      if (build.sha256.empty()) build.sha256 = after(lower(url->fragment), "sha256=").substr(0, 64);
      if (!is_hex(build.sha256, 64))
        fields.problem(
            table, "a source archive needs its `sha256`; a repository is written git+URL@COMMIT");
    }
    if (fields.expect_table(table["env"], "`env`", {})) {
      for (const Toml& item : table["env"].items) {
        if (!is_word(item.name, "_"))
          fields.problem(item, fmt::format("`{}` is not the name of a variable", item.name));
        build.variables[item.name] = item.is(Toml::Kind::integer) ? item.text : fields.text(item);
      }
    }
    specs.push_back(std::move(build));
  }
  return specs;
}

}  // namespace provision
