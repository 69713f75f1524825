#include "workflow/upgrade.h"
#include "cli/applying.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/searching.h"

namespace provision {
namespace {

Result run_upgrade(const Arguments& arguments, Session& session) {
  arguments.exclusive("dry-run", "apply");
  Strings names = arguments.list("names");
  Draft draft(manifest_among(names, arguments, session.reporter), session.reporter);
  for (std::string& name : names) name = normalize_name(name);
  upgrade(session, draft, {names, wanted_key_from(arguments), arguments.text("row")},
          finder_options_from(arguments, Refresh::manifests_own));

  const bool dry_run = arguments.flag("dry-run");
  Result result = result_of(dry_run ? draft.preview() : draft.save());
  result.json["dry_run"] = dry_run;
  result.is_summary = !dry_run;
  if (result.text.empty()) {
    result.text = "Nothing can move; `provision outdated` says why\n";
  } else if (!arguments.flag("apply")) {
    result.text += dry_run ? "Nothing was written\n" : "`provision apply` installs them\n";
  }
  return apply_afterwards(std::move(result), arguments, session, draft.location());
}

}  // namespace

CommandSpec upgrade_command() {
  return {"upgrade",
          "Move the pins, and the keys of declared rows, to newer builds",
          Options{{"names", Option::Kind::positionals, "NAME", "Only these pins"},
                  manifest_option(),
                  value("torch", "X.Y", "Move to this torch, such as 2.10 or 2.10+cu130"),
                  value("row", "ROW", "Only the row of this name"),
                  flag("dry-run", "Say what would change")} +
              source_options() + options_to_apply_afterwards(),
          {"provision upgrade", "provision upgrade flash-attn", "provision upgrade --torch 2.10"},
          run_upgrade};
}

}  // namespace provision
