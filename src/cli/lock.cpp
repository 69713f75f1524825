#include "cli/options.h"

#include "cli/locate.h"
#include "cli/locking.h"

namespace provision {
namespace {

Result run_lock(const Arguments& arguments, Session& session) {
  arguments.exclusive("check", "upgrade");
  arguments.exclusive("check", "refresh");
  const Location location = manifest_from(arguments, session.reporter);
  if (arguments.flag("check")) {
    Workspace workspace(session, location);
    require_fresh_lock(session, workspace.project);
    return {{{"changed", false}},
            fmt::format("{} is up to date\n", workspace.project.location.lock_name()),
            {},
            true};
  }
  const bool dry_run = arguments.flag("dry-run");
  LockCommand command{lock_options_from(arguments), arguments.text("row"), dry_run};
  command.options.refresh = arguments.flag("refresh");
  const Locked locked = lock(session, location, command);
  const LockOutcome& outcome = locked.outcome;
  const Strings differences = describe_differences(outcome.lock);
  Result result{{{"changed", outcome.differs},
                 {"rows", Json::array()},
                 {"changes", Json::object()},
                 {"needs", Json::object()},
                 {"removed_rows", outcome.removed_rows},
                 {"differences", differences}}};
  for (const LockedRow& row : outcome.lock.rows) result.json["rows"].push_back(row.name);
  for (const auto& [row, changes] : outcome.changes) result.json["changes"][row] = changes;
  for (const ChangedRow& row : locked.changed_rows) result.json["needs"][row.name] = row.needs;
  result.text = describe_changed_rows(locked);
  if (!differences.empty())
    result.text += fmt::format("Rows differ in:\n{}\n", indent(join(differences, "\n")));
  const char* verb = dry_run ? "would be written" : "was written";
  result.text += fmt::format("{} {} ({})\n", locked.name, outcome.differs ? verb : "is up to date",
                             counted(outcome.lock.rows.size(), "row"));
  result.is_summary = !dry_run;
  return result;
}

}  // namespace

CommandSpec lock_command() {
  return {"lock",
          "Lock every row, from any host",
          Options{manifest_argument(), row_option(),
                  flag("check", "Exit 6 if the lock is stale; write nothing"),
                  flag("dry-run", "Say what would change"),
                  without_variable(
                      flag("refresh", "Lock fresh rows again too, with the versions they have")),
                  insecure_registry_option()} +
              lock_options(),
          {"provision lock", "provision lock --check", "provision lock --upgrade transformers"},
          run_lock};
}

}  // namespace provision
