#include "cli/options.h"
#include "cli/output.h"
#include "workflow/building.h"

namespace provision {
namespace {

Result run_build(const Arguments& arguments, Session& session) {
  Strings names = arguments.list("names");
  Workspace workspace(session, Project::load(manifest_among(names, arguments), session.http));
  for (std::string& name : names) name = normalize_name(name);
  std::vector<Gap> gaps;
  if (arguments.flag("missing")) {
    gaps = all_gaps(workspace, arguments.text("row"));
    std::erase_if(gaps,
                  [&](const Gap& gap) { return !names.empty() && !includes(names, gap.package); });
  } else {
    if (names.empty())
      throw Error(Code::usage, "`build` needs a package's name, or --missing",
                  "for example: provision build flash-attn");
    for (const std::string& name : names)
      gaps.push_back(gap_for(workspace, name, arguments.text("row")));
  }
  Result result{{{"missing", Json::array()}, {"built", Json::array()}},
                gaps.empty() ? "No wheel is missing\n" : ""};
  for (const Gap& gap : gaps) {
    Json entry = key_json(gap.row.key);
    entry.update({{"package", gap.package}, {"row", gap.row.name}});
    if (arguments.flag("dry-run")) {
      result.json["missing"].push_back(entry);
      result.text += fmt::format("Would build {} for {}\n", gap.package, gap.row.name);
      continue;
    }
    const Built built = build_and_pin(workspace, gap);
    entry.update(key_json(built.pin.key));
    entry.update(
        {{"path", built.pin.path}, {"sha256", built.pin.sha256}, {"log", built.log.string()}});
    result.json["built"].push_back(entry);
    result.text += fmt::format("Built and pinned {}\n", built.pin.path);
  }
  return result;
}

}  // namespace

CommandSpec build_command() {
  return {"build",
          "Build a wheel against a row's torch, and pin it",
          {{"names", Option::Kind::positionals, "NAME", "Packages that have a [build.NAME] table"},
           manifest_option(),
           row_option(),
           flag("missing", "Build for every row that lacks a wheel"),
           flag("dry-run", "List what would be built")},
          {"provision build flash-attn --gpu h100", "provision build --missing --dry-run --json"},
          run_build};
}

}  // namespace provision
