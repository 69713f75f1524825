#include "workflow/add.h"
#include "cli/applying.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/searching.h"
#include "util/hash.h"

namespace provision {
namespace {

AddCommand add_command_from(const Arguments& arguments) {
  arguments.exclusive("prebuilt", "no-prebuilt");
  arguments.exclusive("from", "no-prebuilt");
  AddCommand command{
      .options = {.pinning = {.key = key_from(arguments)},
                  .listing = {.packages = arguments.names("package"), .all = arguments.flag("all")},
                  .optional = arguments.flag("optional"),
                  .deps = !arguments.flag("no-deps"),
                  .overrides = arguments.flag("override"),
                  .scope = scope_from(arguments)},
      .finder = finder_options_from(arguments, Refresh::manifests_own),
      .key = wanted_key_from(arguments),
      .names_torch = arguments.flag("torch"),
      .files = arguments.list("requirements"),
      .editables = arguments.list("editable")};
  command.finder.deps = command.options.deps;
  command.finder.overrides = command.options.overrides;
  if (arguments.flag("sha256"))
    command.options.pinning.hashes = {normalize_sha256(arguments.text("sha256"))};
  if (arguments.flag("prebuilt") || arguments.flag("from")) command.prebuilt = true;
  if (arguments.flag("no-prebuilt")) command.prebuilt = false;
  return command;
}

Result run_add(const Arguments& arguments, Session& session) {
  Strings items = arguments.list("items");
  const Location location = manifest_among(items, arguments, session.reporter);
  if (items.empty() && !arguments.flag("requirements") && !arguments.flag("editable")) {
    throw Error(Code::usage, "`add` needs a name, a link or a file",
                "for example: provision add flash-attn; a .toml file is for `provision import`");
  }
  Draft draft(location, session.reporter);
  draft.edit_own_project();
  AddCommand command = add_command_from(arguments);
  Scope& scope = command.options.scope;
  if (scope.kind == Scope::Kind::row) scope.name = draft.original().require_row(scope.name).label();
  Arguments for_apply = arguments;
  if (arguments.flag("extra")) {
    for (const char* other : {"row", "group", "dev"}) arguments.exclusive("extra", other);
    scope = draft.use_extra(arguments.text("extra"));
    for_apply.set(scope.kind == Scope::Kind::row ? "row" : "group", {scope.name});
  }
  add(session, draft, items, command);
  return apply_afterwards(save_draft(draft), for_apply, session, draft.location());
}

}  // namespace

CommandSpec add_command() {
  return {"add",
          "Add requirements, or find and pin wheels",
          Options{{"items", Option::Kind::positionals, "FILE",
                   "Names, requirements, links, paths, pages or repositories"},
                  manifest_option(),
                  with_letter('r', without_variable(list("requirements", "FILE",
                                                         "Add what this requirements file lists"))),
                  with_letter('e', without_variable(
                                       list("editable", "DIR", "Add this project as editable"))),
                  without_variable(
                      value("extra", "NAME", "Into this extra of the project's pyproject.toml")),
                  flag("prebuilt", "Pin every name from the sources"),
                  flag("no-prebuilt", "Add every name as an ordinary requirement"),
                  torch_option(),
                  value("key", "KEY", "What the build is for, where its name does not say"),
                  value("sha256", "HASH", "The hash that the wheel must have"),
                  list("package", "NAME", "From a repository or page, only this package"),
                  flag("all", "From a repository or page, the builds for every host"),
                  flag("optional", "Rows that no build fits go without it"),
                  flag("no-deps", "Ignore the wheel's dependencies"),
                  flag("override", "Use it whatever version others ask for")} +
              scope_options() + source_options() + options_to_apply_afterwards(),
          {"provision add flash-attn sageattention --apply", "provision add 'numpy>=2'",
           "provision add --dev pytest", "provision add -r requirements.txt -e .",
           "provision add https://github.com/OWNER/REPO/releases/download/TAG/NAME.whl",
           "provision add hf://datasets/OWNER/REPO --package flash-attn",
           "provision add dist/*.whl --key torch2.10.0+cu128"},
          run_add};
}

}  // namespace provision
