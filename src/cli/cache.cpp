#include <fmt/chrono.h>

#include "cli/options.h"
#include "store/contents.h"

namespace provision {
namespace {

/// Those of these names or globs, or all if there are none.
std::vector<CachedPackage> packages_named(const Strings& names, Session& session) {
  const std::vector<CachedPackage> all = cached_packages(session.cache, session.threads);
  const Strings known = each_of(all, &CachedPackage::name);
  for (const std::string& name : names) {
    if (std::ranges::none_of(known,
                             [&](const std::string& each) { return glob_matches(name, each); }))
      session.reporter.warn(fmt::format("the cache has no {}{}", name, did_you_mean(name, known)));
  }
  return those(all, [&](const CachedPackage& package) {
    return names.empty() || std::ranges::any_of(names, [&](const std::string& name) {
             return glob_matches(name, package.name);
           });
  });
}

Result list_cache(const Strings& names, Session& session) {
  Result result{{{"packages", Json::array()}}};
  std::vector<Strings> rows{{"Package", "Version", "Size", "Last used", "SHA256"}};
  uint64_t total = 0;
  for (const CachedPackage& package : packages_named(names, session)) {
    const std::string time = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(package.last_used));
    result.json["packages"].push_back({{"name", text_or_null(package.name)},
                                       {"version", text_or_null(package.version)},
                                       {"sha256", package.sha256},
                                       {"bytes", package.bytes},
                                       {"last_used", time}});
    rows.push_back({package.name.empty() ? "(an archive)" : package.name, package.version,
                    human_bytes(package.bytes), before(time, "T"), package.sha256.substr(0, 12)});
    total += package.bytes;
  }
  const size_t environments = list_folder(session.cache.path("environments")).size();
  result.json["environments"] = environments;
  result.text = fmt::format("{}{} in {}\n", rows.size() > 1 ? format_columns(rows) : "",
                            human_bytes(total), counted(rows.size() - 1, "file"));
  if (names.empty() && environments > 0)
    result.text +=
        fmt::format("It also has {} of `provision run`\n", counted(environments, "environment"));
  return result;
}

uint64_t clean_cache(const Strings& names, Session& session) {
  if (names.empty()) return session.cache.clean();
  return session.cache.clean(each_of(packages_named(names, session), &CachedPackage::sha256));
}

Result run_cache(const Arguments& arguments, Session& session) {
  Cache& cache = session.cache;
  const std::string action = arguments.text("action");
  const Strings names = arguments.names("names");
  if (arguments.flag("names") && (names.empty() || (action != "list" && action != "clean")))
    throw Error(Code::usage,
                fmt::format("`cache {}` cannot take `{}`", action, arguments.text("names")),
                "only `cache list` and `cache clean` take the names of packages");
  if (action == "list") return list_cache(names, session);
  if (action == "dir")
    return {.json = {{"dir", cache.root().string()}},
            .text = cache.root().string() + "\n",
            .is_verbatim = true};
  if (action == "size") {
    const uint64_t bytes = cache.size();
    return {{{"bytes", bytes}}, human_bytes(bytes) + "\n"};
  }
  const uint64_t freed =
      action == "clean"
          ? clean_cache(names, session)
          : cache.prune({arguments.flag("archives"),
                         std::chrono::hours(24 * arguments.number("older-than", 30, 0, 36500))});
  return {{{"freed_bytes", freed}}, fmt::format("Removed {}\n", human_bytes(freed)), {}, true};
}

}  // namespace

CommandSpec cache_command() {
  return {
      "cache",
      "Show or empty the cache",
      {{"action", Option::Kind::positional, "dir|size|list|prune|clean",
        "prune removes leftovers and unused wheels; clean removes all", true},
       without_variable(
           {"names", Option::Kind::positionals, "NAME", "list, clean: only these packages"}),
       // The common option of the same name has the same variable.
       with_variable_if(
           [](const std::string& text) {
             return !includes(Strings{"keep", "drop", "auto"}, text);
           },
           flag("archives", "prune: also remove the archives of unpacked wheels")),
       value("older-than", "DAYS", "prune: how long a wheel may go unused (30)")},
      {"provision cache list", "provision cache clean torch", "provision cache prune --archives"},
      run_cache};
}

}  // namespace provision
