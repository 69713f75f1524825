#include "cli/options.h"

#include "cli/changes.h"
#include "cli/locate.h"
#include "workflow/rollback.h"

namespace provision {
namespace {

Result run_rollback(const Arguments& arguments, Session& session) {
  const Location manifest = manifest_from(arguments, session.reporter);
  const Destination destination(session, manifest, Destination::Access::write,
                                preference_at(manifest));
  const RolledBack undone = rollback(session, destination.require(Code::failure));
  return {.json = {{"restored", undone.restored},
                   {"removed", undone.removed},
                   {"versions", changes_json(undone.changes)}},
          .text = "Rolled back the last apply:\n" + format_changes(undone.changes),
          .is_summary = true};
}

}  // namespace

CommandSpec rollback_command() {
  return {"rollback",
          "Undo the last apply, with no network",
          {manifest_argument()},
          {"provision rollback", "provision rollback --env /venv/main"},
          run_rollback};
}

}  // namespace provision
