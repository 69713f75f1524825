#include "cli/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "cli/launcher.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/parser.h"
#include "util/encoding.h"
#include "util/interrupt.h"
#include "util/terminal.h"

namespace provision {
namespace {

/// A file that got the number of a closed stream would receive what is meant for that stream.
void occupy_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Verbosity verbosity_of(const Arguments& arguments) {
  if (arguments.flag("quiet")) return Verbosity::quiet;
  return arguments.flag("verbose") ? Verbosity::verbose : Verbosity::normal;
}

template <class Work>
Result catching(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    return {.failure = error};
  } catch (const fs::filesystem_error& error) {
    return {.failure = system_failure("use", error.path1().string(), error.code().value())};
  } catch (const std::exception& error) {
    return {.failure =
                Error(Code::failure, error.what(), "run it again with --verbose to see where")};
  }
}

int exit_status(const Error& error) {
  return interrupt_signal() != 0 ? 128 + interrupt_signal() : static_cast<int>(error.code());
}

/// The one place where results and errors become output.
int report(Result result, Reporter& reporter, bool json, bool quiet) {
  std::string text = quiet && result.is_summary ? "" : for_stdout(result.text, result.is_verbatim);
  if (json) {
    if (const auto& error = result.failure)
      result.json["error"] = {
          {"code", exit_status(*error)}, {"message", error->what()}, {"hint", error->hint()}};
    if (result.failure && !result.failure->details().empty()) {
      // What the command itself has said stands.
      Json details = parse_json(result.failure->details());
      details.update(result.json);
      result.json = details;
    }
    result.json["warnings"] = reporter.warnings();
    text = dump_json(result.json) + "\n";
  }
  try {
    print(text);
  } catch (const Error& error) {
    if (!result.failure) result.failure = error;
  }
  if (!result.failure) return 0;
  reporter.error(result.failure->what(), result.failure->hint());
  return exit_status(*result.failure);
}

}  // namespace

const std::vector<CommandGroup>& command_groups() {
  static const std::vector<CommandGroup> groups{
      {"Work in a project",
       {init_command(), import_command(), add_command(), remove_command(), apply_command(),
        run_command(), lock_command(), rollback_command()}},
      {"See what it has",
       {list_command(), tree_command(), why_command(), explain_command(), matrix_command()}},
      {"Find and make wheels",
       {find_command(), outdated_command(), upgrade_command(), build_command(), publish_command()}},
      {"Find what is wrong",
       {doctor_command(), check_command(), verify_command(), audit_command(), inspect_command(),
        probe_command(), key_command()}},
      {"Ship it", {image_command(), bundle_command(), export_command()}},
      {"Other commands", {cache_command(), completions_command()}}};
  return groups;
}

const std::vector<CommandSpec>& all_commands() {
  static const std::vector<CommandSpec> commands = [] {
    std::vector<CommandSpec> all;
    for (const CommandGroup& group : command_groups()) append(all, group.commands);
    return all;
  }();
  return commands;
}

int run_program(const Strings& words) {
  occupy_standard_streams();
  catch_interrupts();
  Invocation invocation;
  const Result parsed = catching([&] {
    put_launchers_folder_last();
    invocation = parse_command_line(words);
    return Result{.text = invocation.text, .is_verbatim = true};
  });
  const Arguments& arguments = invocation.arguments;
  if (arguments.flag("json")) report_interrupts_as_json();
  Reporter reporter(verbosity_of(arguments));
  if (invocation.command == nullptr)
    return report(
        parsed, reporter,
        parsed.failure && (includes(words, "--json") || variable("PROVISION_JSON") == "1"), false);
  const Result result = catching([&] {
    Session session(settings_from(arguments), reporter);
    return invocation.command->run(arguments, session);
  });
  return report(result, reporter, arguments.flag("json"), arguments.flag("quiet"));
}

}  // namespace provision
