#include "author/remove.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"

namespace provision {
namespace {

Result run_remove(const Arguments& arguments, Session& session) {
  Strings items = arguments.list("names");
  const Location location = manifest_among(items, arguments, session.reporter);
  return result_of(
      remove_items(location, items, key_from(arguments), scope_from(arguments), session.reporter));
}

}  // namespace

CommandSpec remove_command() {
  return {"remove",
          "Remove pins and requirements",
          Options{{"names", Option::Kind::positionals, "NAME",
                   "Packages, or the links or paths that were added", true},
                  manifest_option(),
                  value("key", "KEY", "Only the builds with these key parts")} +
              scope_options(),
          {"provision remove numpy", "provision remove --dev pytest",
           "provision remove sageattention --key sm120"},
          run_remove};
}

}  // namespace provision
