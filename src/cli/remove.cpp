#include "author/remove.h"
#include "cli/applying.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"

namespace provision {
namespace {

Result run_remove(const Arguments& arguments, Session& session) {
  Strings items = arguments.list("names");
  const Location location = manifest_among(items, arguments, session.reporter);
  const Draft::Saved saved =
      remove_items(location, items, key_from(arguments), scope_from(arguments), session.reporter);
  // Here --group and --dev say where to remove from, and not what to install.
  Arguments for_apply = arguments;
  for (const char* name : {"group", "dev"}) for_apply.unset(name);
  return apply_afterwards(result_of(saved), for_apply, session, location);
}

}  // namespace

CommandSpec remove_command() {
  return {"remove",
          "Remove pins and requirements",
          Options{{"names", Option::Kind::positionals, "NAME",
                   "Packages, or the links or paths that were added", true},
                  manifest_option(),
                  value("key", "KEY", "Only the builds with these key parts")} +
              scope_options() +
              Options{without_variable(flag("apply", "Apply the manifest afterwards"))} +
              options_of_installing(),
          {"provision remove numpy", "provision remove --dev pytest",
           "provision remove sageattention --key sm120"},
          run_remove};
}

}  // namespace provision
