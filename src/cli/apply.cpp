#include "cli/applying.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "workflow/build.h"

namespace provision {
namespace {

Result run_apply(const Arguments& arguments, Session& session) {
  for (const char* fixed : {"locked", "frozen"}) {
    for (const char* changing : {"upgrade", "build-missing"}) arguments.exclusive(fixed, changing);
  }
  arguments.exclusive("locked", "frozen");
  ApplyOptions options = apply_options_from(arguments);
  options.row = arguments.text("row");
  options.locked = arguments.flag("locked");
  options.frozen = arguments.flag("frozen");
  options.dry_run = arguments.flag("dry-run");
  options.lock = lock_options_from(arguments);
  const Location location = manifest_from(arguments, session.reporter);
  Strings built;
  if (arguments.flag("build-missing")) {
    Workspace workspace(session, location);
    add_recipes(workspace, {});
    for (const MissingWheel& wheel : missing_on_this_host(workspace, options.row)) {
      built.push_back(wheel.package);
      if (!options.dry_run) build_and_pin(workspace, wheel);
    }
    if (options.dry_run && !built.empty())
      return {{{"built", built}, {"dry_run", true}},
              fmt::format("Would build {} first\n", join(built, ", "))};
  }
  Result result = apply_and_report(session, location, options);
  result.json["built"] = built;
  return result;
}

}  // namespace

CommandSpec apply_command() {
  return {"apply",
          "Probe the host, pick a row, check its binaries, and install it",
          Options{manifest_argument(), row_option(),
                  flag("locked", "Fail if the row is missing from the lock, or stale"),
                  flag("frozen", "Use the lock as it is"), flag("dry-run", "Say what would change"),
                  no_project_option(),
                  flag("no-editable", "Install the editable projects as ordinary packages"),
                  flag("reinstall", "Install everything again, and adopt nothing"),
                  flag("build-missing", "Build what has a recipe and no wheel for this host")} +
              group_options() + options_of_installing() + lock_options(),
          {"provision apply", "provision apply --locked --gpu h100 --env /opt/venv",
           "provision apply ./bundle --offline"},
          run_apply};
}

}  // namespace provision
