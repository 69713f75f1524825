#include "workflow/upgrade.h"
#include "cli/applying.h"
#include "cli/changes.h"
#include "cli/locate.h"
#include "cli/locking.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/searching.h"

namespace provision {
namespace {

Result run_upgrade(const Arguments& arguments, Session& session) {
  arguments.exclusive("dry-run", "apply");
  Strings names = arguments.list("names");
  const Location location = manifest_among(names, arguments, session.reporter);
  const bool dry_run = arguments.flag("dry-run");
  const std::string row = arguments.text("row");
  const Upgraded upgraded =
      upgrade(session, location, {each_of(names, normalize_name), wanted_key_from(arguments), row},
              finder_options_from(arguments, Refresh::manifests_own),
              {lock_options_from(arguments), row, dry_run});

  Result result = result_of(upgraded.manifest);
  result.json["locked"] = Json::object();
  if (upgraded.lock) {
    result.text += describe_changed_rows(*upgraded.lock);
    for (const ChangedRow& changed : upgraded.lock->changed_rows)
      result.json["locked"][changed.name] = changes_json(changed.packages);
  }
  result.json["dry_run"] = dry_run;
  result.is_summary = !dry_run;
  if (result.text.empty()) {
    result.text = "Nothing can move; `provision outdated` says why\n";
  } else if (!arguments.flag("apply")) {
    result.text += dry_run ? "Nothing was written\n" : "`provision apply` installs them\n";
  }
  return apply_afterwards(std::move(result), arguments, session, location);
}

}  // namespace

CommandSpec upgrade_command() {
  return {"upgrade",
          "Move the pins and the locked versions to newer ones",
          Options{{"names", Option::Kind::positionals, "NAME", "Only these packages"},
                  manifest_option(),
                  value("torch", "X.Y", "Move to this torch, such as 2.10 or 2.10+cu130"),
                  value("row", "ROW", "Only the row of this name"),
                  exclude_newer_option(),
                  flag("dry-run", "Say what would change")} +
              source_options() + options_to_apply_afterwards(),
          {"provision upgrade", "provision upgrade flash-attn", "provision upgrade --torch 2.10"},
          run_upgrade};
}

}  // namespace provision
