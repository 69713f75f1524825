#include "author/capture.h"
#include "cli/options.h"
#include "cli/output.h"

namespace provision {
namespace {

Result run_init(const Arguments& arguments, Session& session) {
  const Location location = Location::of(arguments.text("manifest"));
  if (path_exists(location.path()))
    throw Error(Code::usage, fmt::format("{} already exists", location.name),
                "add to it with `provision add`, or name another file");
  Draft draft(location, session.reporter);
  if (arguments.flag("from-env")) {
    const Destination destination(session, location, Destination::Access::read, Prefer::active);
    capture(session, draft, environment_in_use(session, destination));
  }
  Result result = save_draft(draft);
  result.json["manifest"] = location.name;
  result.text += fmt::format("Wrote {}\n", location.name);
  if (const fs::path own = location.folder / "pyproject.toml"; is_file(own))
    result.text += "`provision import pyproject.toml` makes it use that file's lists\n";
  return result;
}

}  // namespace

CommandSpec init_command() {
  return {"init",
          "Start a manifest",
          {manifest_argument(), flag("from-env", "Capture the packages of a working environment")},
          {"provision init", "provision init --from-env --env /venv/main"},
          run_init};
}

}  // namespace provision
