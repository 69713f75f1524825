#include <unistd.h>

#include <cerrno>

#include "cli/locate.h"
#include "cli/options.h"
#include "session/inside.h"
#include "util/interrupt.h"
#include "workflow/run.h"

namespace provision {
namespace {

Result run_inside(const Arguments& arguments, Session& session) {
  const Environment environment =
      environment_to_run_in(session, manifest_from(arguments, session.reporter));
  auto [words, variables] =
      Inside::of(environment, arguments.list("command"), session.cache, session.reporter);
  clearenv();
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  throw_if_interrupted();
  // The command takes this process's place, and so its signals and exit status.
  execvp(pointers[0], pointers.data());
  throw Error(Code::failure, system_failure("run", words[0], errno).what(),
              "check its name, or add the package that has it to `requires`");
}

}  // namespace

CommandSpec run_command() {
  return {"run",
          "Run a command in the environment",
          {{"command", Option::Kind::positionals, "COMMAND",
            "The command. All that follows it is its own", true},
           manifest_option()},
          {"provision run python train.py --steps 100", "provision run --env /opt/venv pytest -q"},
          run_inside};
}

}  // namespace provision
