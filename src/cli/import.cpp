#include "workflow/import.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"
#include "importing/foreign_file.h"

namespace provision {
namespace {

std::string usual_file(Reporter& reporter) {
  Strings found{"pixi.toml", "pyproject.toml", "requirements.txt", "environment.yml",
                "environment.yaml"};
  std::erase_if(found, [](const std::string& name) { return !is_file(name); });
  if (found.empty()) {
    throw Error(Code::usage,
                "there is no pixi.toml, pyproject.toml, requirements.txt or environment.yml here",
                "give the file's path");
  }
  const std::string first = found[0];
  std::erase_if(found, [](const std::string& name) { return !lists_dependencies(name); });
  std::string chosen = found.empty() ? first : found[0];
  std::erase(found, chosen);
  reporter.info("Importing " + chosen);
  if (!found.empty())
    reporter.warn(fmt::format("{} is not read; to import that, name it", join(found, " or ")));
  return chosen;
}

Result run_import(const Arguments& arguments, Session& session) {
  Strings files = arguments.list("files");
  if (files.empty()) files = {usual_file(session.reporter)};
  Draft draft(manifest_from(arguments, session.reporter), session.reporter);
  for (const std::string& file : files) import_and_pin(session, draft, expand_home(file));
  return save_draft(draft);
}

}  // namespace

CommandSpec import_command() {
  return {"import",
          "Bring in a project from uv, pip, pixi or conda",
          {{"files", Option::Kind::positionals, "FILE",
            "The files (the first here of pixi.toml, pyproject.toml, requirements.txt and "
            "environment.yml)"},
           manifest_option()},
          {"provision import", "provision import requirements.txt",
           "provision import pixi.toml --manifest gpu.toml"},
          run_import};
}

}  // namespace provision
