#include "cli/options.h"

#include "cli/locate.h"
#include "workflow/bundle.h"

namespace provision {
namespace {

Result run_bundle(const Arguments& arguments, Session& session) {
  Strings items = arguments.list("folder");
  const Location location = manifest_among(items, arguments, session.reporter);
  if (items.size() != 1)
    throw Error(Code::usage, "`bundle` needs one folder", "for example: provision bundle ./bundle");
  const Bundled bundled = bundle(
      session, location,
      {local_path_from(items[0], "a bundle"), arguments.list("row"), stale_rows_from(arguments)});
  for (const std::string& name : bundled.left_out) {
    session.reporter.warn(
        fmt::format("{} is editable, so the bundle has its dependencies and not the project "
                    "itself; apply the project's own manifest with --mirror to get both",
                    name));
  }
  return {{{"rows", bundled.rows},
           {"files", bundled.files},
           {"bytes", bundled.bytes},
           {"left_out", bundled.left_out}},
          fmt::format("Bundled {} in {} ({})\nInstall it with: provision apply {} --offline\n",
                      counted(bundled.rows.size(), "row"), counted(bundled.files, "file"),
                      human_bytes(bundled.bytes), shell_quote(items[0])),
          {},
          true};
}

}  // namespace

CommandSpec bundle_command() {
  return {"bundle",
          "Copy the project and its wheels, for offline use or a mirror",
          {{"folder", Option::Kind::positionals, "DIR", "Where to write it", true},
           manifest_option(),
           list("row", "ROW", "Only this row"),
           flag("locked", "Fail if a row is missing from the lock, or stale")},
          {"provision bundle ./bundle --row hopper"},
          run_bundle};
}

}  // namespace provision
