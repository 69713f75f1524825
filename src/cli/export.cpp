#include "workflow/export.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "spec/packages.h"
#include "util/output_file.h"

namespace provision {
namespace {

void warn_of_plain_triton(const LockedRow& row, Reporter& reporter) {
  for (const LockedPackage& package : row.packages) {
    const auto triton = std::ranges::find_if(package.needs, is_triton);
    if (package.name == "torch" || triton == package.needs.end() || *triton == plain_triton)
      continue;
    reporter.warn(fmt::format(
        "{} may require {}, which would overwrite this row's {}; install with --no-deps, or export "
        "a pylock",
        package.name, plain_triton, *triton));
  }
}

Result run_export(const Arguments& arguments, Session& session) {
  const std::map<std::string, ExportFormat> formats{{"pylock", ExportFormat::pylock},
                                                    {"requirements", ExportFormat::requirements},
                                                    {"constraints", ExportFormat::constraints},
                                                    {"pixi", ExportFormat::pixi}};
  Workspace workspace(session, manifest_from(arguments, session.reporter));
  const std::string format = arguments.text("format");
  const fs::path output = local_path_from(arguments.text("output"), "the output");
  const std::string file = output.filename();
  if (format == "pylock" && !file.empty() &&
      (!glob_matches("pylock.*toml", file) || split(file, '.').size() > 3)) {
    session.reporter.warn(
        "pip and uv read this only as pylock.toml or pylock.NAME.toml, with no dot in NAME");
  }
  const Strings groups = workspace.project.choose_groups(group_choice_from(arguments));
  const LockedRow row = row_to_export(workspace, arguments.text("row")).with_groups(groups);
  if (format != "pylock" && format != "cyclonedx") warn_of_plain_triton(row, session.reporter);
  const std::string text =
      format == "cyclonedx" ? export_sbom(workspace, row)
                            : export_lock(workspace, row, formats.at(format), output.parent_path());
  if (output.empty())
    return {.json = {{"row", row.name}, {"text", text}}, .text = text, .is_verbatim = true};
  const Location& location = workspace.project.location;
  if (is_same_file(output, location.lock_path()) ||
      (!location.is_remote() && is_same_file(output, location.path()))) {
    throw Error(Code::usage,
                fmt::format("{} is the project's own manifest or lock", output.string()),
                "give --output another file");
  }
  write_output(output, text, std::chrono::seconds(session.settings.network.timeout),
               session.reporter);
  return {{{"row", row.name}, {"output", output.string()}},
          fmt::format("Wrote {} to {}\n", row.name, output.string()),
          {},
          true};
}

}  // namespace

CommandSpec export_command() {
  return {"export",
          "Write one row for pip, uv or pixi, or as an SBOM",
          Options{manifest_argument(),
                  {"format", Option::Kind::value, "pylock|requirements|constraints|pixi|cyclonedx",
                   "The format", true},
                  row_option(),
                  with_letter('o', value("output", "FILE", "Write here, not to stdout"))} +
              group_options(),
          {"provision export --format pylock -o pylock.toml",
           "provision export --format constraints --row hopper > constraints.txt",
           "provision export --format cyclonedx -o sbom.json"},
          run_export};
}

}  // namespace provision
