#include "cli/options.h"

namespace provision {
namespace {

Result run_cache(const Arguments& arguments, Session& session) {
  Cache& cache = session.cache;
  const std::string action = arguments.text("action");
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
          ? cache.clean()
          : cache.prune({arguments.flag("archives"),
                         std::chrono::hours(24 * arguments.number("older-than", 30, 0, 36500))});
  return {{{"freed_bytes", freed}}, fmt::format("Removed {}\n", human_bytes(freed)), {}, true};
}

}  // namespace

CommandSpec cache_command() {
  return {"cache",
          "Show or empty the cache",
          {{"action", Option::Kind::positional, "dir|size|prune|clean",
            "prune removes leftovers and unused wheels; clean removes all", true},
           // The common option of the same name has the same variable.
           with_variable_if(
               [](const std::string& text) {
                 return !includes(Strings{"keep", "drop", "auto"}, text);
               },
               flag("archives", "prune: also remove the archives of unpacked wheels")),
           value("older-than", "DAYS", "prune: how long a wheel may go unused (30)")},
          {"provision cache size", "provision cache prune --archives"},
          run_cache};
}

}  // namespace provision
