#include "workflow/build.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"

namespace provision {
namespace {

Result run_build(const Arguments& arguments, Session& session) {
  Strings names = arguments.list("names");
  Workspace workspace(session, manifest_among(names, arguments, session.reporter));
  for (std::string& name : names) name = normalize_name(name);
  add_recipes(workspace, names);
  std::vector<MissingWheel> missing;
  if (arguments.flag("missing")) {
    missing = all_missing_wheels(workspace, arguments.text("row"));
    std::erase_if(missing, [&](const MissingWheel& wheel) {
      return !names.empty() && !includes(names, wheel.package);
    });
  } else {
    if (names.empty())
      throw Error(Code::usage, "`build` needs a package's name, or --missing",
                  "for example: provision build flash-attn");
    for (const std::string& name : names)
      missing.push_back(wheel_to_build(workspace, name, arguments.text("row")));
  }
  Result result{{{"missing", Json::array()}, {"built", Json::array()}},
                missing.empty() ? "No wheel is missing\n" : ""};
  for (const MissingWheel& wheel : missing) {
    Json entry = key_json(wheel.row.key);
    entry.update({{"package", wheel.package}, {"row", wheel.row.name}});
    if (arguments.flag("dry-run")) {
      result.json["missing"].push_back(entry);
      result.text += fmt::format("Would build {} for {}\n", wheel.package, wheel.row.name);
      continue;
    }
    for (const Built& built : build_and_pin(workspace, wheel)) {
      entry.update(key_json(built.pin.key));
      entry.update({{"path", built.pin.origin.path()},
                    {"sha256", built.pin.sha256},
                    {"log", built.log.string()}});
      result.json["built"].push_back(entry);
      result.text += fmt::format("Built and pinned {}\n", built.pin.origin.path());
    }
  }
  return result;
}

}  // namespace

CommandSpec build_command() {
  return {"build",
          "Build a wheel against a row's torch, and pin it",
          {{"names", Option::Kind::positionals, "NAME",
            "Packages that have a [build.NAME] table, or a built-in recipe"},
           manifest_option(),
           row_option(),
           flag("missing", "Build for every row that lacks a wheel"),
           flag("dry-run", "List what would be built")},
          {"provision build flash-attn --gpu h100", "provision build --missing --dry-run --json"},
          run_build};
}

}  // namespace provision
