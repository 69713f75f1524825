#include "workflow/import.h"
#include "cli/locate.h"
#include "cli/options.h"
#include "cli/output.h"

namespace provision {
namespace {

Result run_import(const Arguments& arguments, Session& session) {
  Strings files = arguments.list("files");
  for (const char* usual :
       {"pixi.toml", "pyproject.toml", "requirements.txt", "environment.yml", "environment.yaml"}) {
    if (files.empty() && is_file(usual)) files.emplace_back(usual);
  }
  if (files.empty())
    throw Error(Code::usage,
                "there is no pixi.toml, pyproject.toml, requirements.txt or environment.yml here",
                "give the file's path");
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
