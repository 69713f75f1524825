#include "cli/locate.h"
#include "cli/options.h"
#include "cli/searching.h"

namespace provision {
namespace {

Requirements requirements_among(const Strings& items) {
  Requirements wanted;
  for (const std::string& item : items) {
    const auto requirement = Requirement::parse(item);
    if (!requirement || !requirement->url.empty()) {
      throw Error(Code::usage, fmt::format("`{}` is not the name of a package", redact_urls(item)),
                  "give a name such as flash-attn, or 'flash-attn>=2.8'");
    }
    wanted.push_back(*requirement);
  }
  if (wanted.empty())
    throw Error(Code::usage, "`find` needs NAME", "for example: provision find flash-attn");
  return wanted;
}

std::string table_of(const std::vector<ShownBuild>& builds, bool all) {
  constexpr size_t most_of_each = 8;
  std::vector<Strings> rows;
  std::map<std::string, size_t> counts;
  std::set<Strings> seen;
  size_t hidden = 0;
  std::vector<ShownBuild> by_package = builds;
  std::ranges::stable_sort(by_package, {}, &ShownBuild::package);
  for (const ShownBuild& build : by_package) {
    Key key = build.key;
    key.python = {};
    key.cxx11abi.reset();
    const Strings cells{build.package, build.version, key.str(), build.source, build.trust};
    // A publisher may have the same build in several releases, or for several glibcs.
    if (!seen.insert(cells).second && !build.is_best) continue;
    if (++counts[build.package] > most_of_each && !all && !build.is_best) {
      ++hidden;
      continue;
    }
    rows.push_back({build.is_best ? "*" : ""});
    append(rows.back(), cells);
  }
  return format_columns(rows) + (hidden > 0 ? fmt::format("{} more with --all\n", hidden) : "");
}

std::string describe_best(const Found::Best& best) {
  if (!best.key) return fmt::format("Nothing serves {}\n", best.situation);
  return fmt::format("Best for {}: {}{}\n", best.situation, best.key->str(),
                     best.needs_community ? ", with --community" : "");
}

Result run_find(const Arguments& arguments, Session& session) {
  Strings items = arguments.list("names");
  const Location location = manifest_among(items, arguments, session.reporter);
  const Found found =
      find_builds(session, location, requirements_among(items), wanted_key_from(arguments),
                  finder_options_from(arguments, Refresh::none));
  Result result{{{"key", nullptr}, {"rows", Json::array()}, {"builds", Json::array()}},
                table_of(found.builds, arguments.flag("all")),
                found.failure};
  for (const ShownBuild& build : found.builds) result.json["builds"].push_back(build_json(build));
  if (!result.text.empty()) result.text += "\n";
  for (const Found::Best& best : found.best) {
    const Json key = best.key ? Json(best.key->str()) : Json();
    if (result.json["key"].is_null()) result.json["key"] = key;
    result.json["rows"].push_back(
        {{"name", best.situation}, {"key", key}, {"needs_community", best.needs_community}});
    if (!found.failure) result.text += describe_best(best);
  }
  return result;
}

}  // namespace

CommandSpec find_command() {
  return {"find",
          "List the prebuilt wheels that fit, and the torch that they share",
          Options{{"names", Option::Kind::positionals, "NAME", "Packages, with or without versions",
                   true},
                  manifest_option(),
                  torch_option(),
                  value("key", "KEY", "Other parts that the builds must be for, such as cu128"),
                  flag("all", "Show every build, not only the best of each package")} +
              source_options(),
          {"provision find flash-attn", "provision find flash-attn sageattention --gpu b200",
           "provision find 'flash-attn<2.8' --torch 2.6 --python 3.11"},
          run_find};
}

}  // namespace provision
