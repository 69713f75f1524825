#include <unistd.h>

#include <cerrno>

#include "cli/locate.h"
#include "cli/options.h"
#include "session/inside.h"
#include "util/interrupt.h"
#include "workflow/cached_environment.h"
#include "workflow/run.h"

namespace provision {
namespace {

struct Script {
  std::optional<ScriptMetadata> metadata;
  /// Its first line names an interpreter, and it was given by a path, as any program may be.
  bool starts_itself = false;
};

/// Nothing unless the word is a Python file, or one whose first line has `provision run` start it.
std::optional<Script> script_at(const std::string& word) {
  constexpr size_t longest_first_line = 256;
  const bool is_named_so = word.ends_with(".py");
  if ((!is_named_so && !has(word, "/")) || !is_allowed(word, Use::read) || !is_file(word))
    return std::nullopt;
  const File file = File::open_read(word);
  const std::string first =
      before(file.read(0, std::min<uint64_t>(file.size(), longest_first_line)), "\n");
  const bool has_interpreter = first.starts_with("#!");
  const bool comes_back = has_interpreter && has(first, "provision run");
  if (!is_named_so && !comes_back) return std::nullopt;
  return Script{ScriptMetadata::of(read_file(word), word),
                has_interpreter && !comes_back && has(word, "/") && is_allowed(word, Use::run)};
}

/// uv takes several with commas between them, and a range has commas too.
Strings items_of_with(const Arguments& arguments) {
  Strings items;
  for (const std::string& given : arguments.list("with")) {
    const bool is_one = Requirement::parse(given) || has(given, "/");
    append(items, is_one ? Strings{given} : each_of(words(given, ","), trim));
  }
  return items;
}

struct Start {
  Inside command;
  Environment environment;
};

/// In a session of its own, which gives its leases back before another program takes this one's
/// place.
Start prepare_start(const Arguments& arguments, Reporter& reporter) {
  Session session(settings_from(arguments), reporter);
  Strings command = arguments.list("command");
  const bool is_module = arguments.flag("module");
  const std::optional<Script> script = is_module ? std::nullopt : script_at(command[0]);
  const CommandNeeds needs{items_of_with(arguments), script ? script->metadata : std::nullopt,
                           command[0], arguments.flag("refresh")};
  const Location manifest = needs.metadata ? Location{} : manifest_from(arguments, reporter);
  const Environment environment = needs.metadata || !needs.with.empty()
                                      ? cached_environment(session, manifest, needs)
                                      : environment_to_run_in(session, manifest);
  if (is_module) command.insert(command.begin(), "-m");
  if (is_module || (script && (needs.metadata || !script->starts_itself)))
    command.insert(command.begin(), environment.executable);
  return {Inside::of(environment, command, session.cache, reporter), environment};
}

Result run_inside(const Arguments& arguments, Session& session) {
  Start start = prepare_start(arguments, session.reporter);
  auto& [words, variables] = start.command;
  clearenv();
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  throw_if_interrupted();
  // The command takes this process's place, and so its signals and exit status.
  execvp(pointers[0], pointers.data());
  const int number = errno;
  const Strings known = list_folder(words[0].ends_with(".py") ? "." : start.environment.scripts);
  throw Error(Code::failure,
              system_failure("run", words[0], number).what() +
                  (number == ENOENT ? did_you_mean(words[0], known) : ""),
              "check its name; or install its group with `provision apply --group NAME`, add the "
              "package that has it, or name that with --with");
}

}  // namespace

CommandSpec run_command() {
  return {"run",
          "Run a command or a script in the environment",
          {{"command", Option::Kind::positionals, "COMMAND",
            "The command, or a Python file. All that follows it is its own", true},
           manifest_option(),
           with_letter('m', without_variable(flag("module", "COMMAND is a Python module"))),
           without_variable(list("with", "NAME", "Also have this, in a cached environment")),
           without_variable(flag("refresh", "Choose a cached environment's versions again")),
           allow_pth_option()},
          {"provision run train.py --steps 100", "provision run --with ipython ipython",
           "provision run --env /opt/venv pytest -q"},
          run_inside};
}

}  // namespace provision
