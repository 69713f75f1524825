#include "cli/options.h"

#include "cli/locate.h"
#include "workflow/bundle.h"

namespace provision {
namespace {

std::string command_to_install(const std::string& typed, const Url& target, bool with_program,
                               bool lacks_project) {
  const char* apply = lacks_project ? "apply --locked --mirror" : "apply";
  if (target.is_s3())
    return fmt::format("provision {} {}", apply, shell_quote((target / "").shown()));
  const fs::path folder = looks_like_url(typed) ? target.local_path() : typed;
  return fmt::format("{} {} {} --offline",
                     with_program ? shell_quote((folder / "provision").string()) : "provision",
                     apply, shell_quote(typed));
}

Url target_from(const std::string& typed) {
  if (!lower(typed).starts_with("s3:"))
    return Url::of_path(absolute_path(local_path_from(typed, "a bundle")).string());
  const auto url = Url::parse(typed);
  if (!url || !url->is_s3() || url->host.empty() || !url->query.empty() || !url->fragment.empty() ||
      has(url->path, "//"))
    throw Error(Code::usage, "the bundle's address is not of the form s3://BUCKET/PREFIX",
                "correct it, and write `?` and `#` in a name as %3F and %23");
  return *url;
}

Result run_bundle(const Arguments& arguments, Session& session) {
  Strings items = arguments.list("folder");
  const Location location = manifest_among(items, arguments, session.reporter);
  if (items.size() != 1)
    throw Error(Code::usage, "`bundle` needs one folder", "for example: provision bundle ./bundle");
  const Url target = target_from(items[0]);
  const bool with_python = arguments.flag("with-python");
  const Bundled bundled = bundle(
      session, location, {target, arguments.list("row"), stale_rows_from(arguments), with_python});
  for (const std::string& name : bundled.left_out) {
    session.reporter.warn(
        fmt::format("{} is editable, so the bundle has its dependencies and not the project "
                    "itself; apply the project's own manifest with --mirror to get both",
                    name));
  }
  return {{{"rows", bundled.rows},
           {"files", bundled.files},
           {"bytes", bundled.bytes},
           {"left_out", bundled.left_out},
           {"pythons", bundled.pythons}},
          fmt::format("Bundled {} in {} ({})\nInstall it with: {}\n",
                      counted(bundled.rows.size(), "row"), counted(bundled.files, "file"),
                      human_bytes(bundled.bytes),
                      command_to_install(items[0], target, with_python, !bundled.left_out.empty())),
          {},
          true};
}

}  // namespace

CommandSpec bundle_command() {
  return {
      "bundle",
      "Copy the project and its wheels, for offline use or a mirror",
      {{"folder", Option::Kind::positionals, "DIR",
        "Where to write it: a folder, or s3://BUCKET/PREFIX", true},
       manifest_option(),
       list("row", "ROW", "Only this row"),
       flag("with-python", "Add the rows' Pythons and this program, for nodes that have neither"),
       flag("locked", "Fail if a row is missing from the lock, or stale")},
      {"provision bundle ./bundle --row hopper", "provision bundle ./bundle --with-python"},
      run_bundle};
}

}  // namespace provision
