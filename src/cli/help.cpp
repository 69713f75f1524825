#include "cli/help.h"

#include "cli/options.h"
#include "util/terminal.h"

namespace provision {
namespace {

constexpr size_t command_column = 15;
constexpr size_t option_column = 30;

/// `text` starts at `column`, or on the next line if `term` reaches that far.
std::string help_entry(const std::string& term, const std::string& text, size_t column) {
  std::string body = wrap(std::string(column, ' ') + text, usual_width, 0) + "\n";
  if (term.size() + 4 > column) return fmt::format("  {}\n{}", term, body);
  return body.replace(2, term.size(), term);
}

std::string help_entry(const Option& option) {
  std::string term = option.is_positional() ? option.name : "--" + option.name;
  if (option.letter != 0) term = fmt::format("-{},{}", option.letter, term);
  if (option.kind != Option::Kind::flag) term += " " + option.value_name;
  return help_entry(term, option.help, option_column);
}

std::string usage_of(const CommandSpec& command) {
  std::string usage = fmt::format("provision {} [OPTIONS]", command.name);
  for (const Option& option : command.options) {
    std::string word = option.choices().empty() ? upper(option.name) : option.value_name;
    if (option.kind == Option::Kind::positionals) word += "...";
    if (option.is_positional()) {
      usage += option.required ? " " + word : fmt::format(" [{}]", word);
    } else if (option.required) {
      usage += fmt::format(" --{} {}", option.name, upper(option.name));
    }
  }
  return usage;
}

std::string examples_text(const Strings& examples) {
  return fmt::format("\nExamples:\n{}\n", indent(join(examples, "\n")));
}

}  // namespace

std::string program_help() {
  std::string text =
      "Installs torch and CUDA wheels, and checks first that they can work.\n\n"
      "Usage: provision COMMAND [OPTIONS]\n";
  for (const CommandGroup& group : command_groups()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const CommandSpec& command : group.commands)
      text += help_entry(command.name, command.summary, command_column);
  }
  text += examples_text({"provision add flash-attn", "provision apply", "provision help apply"});
  text += "\nCommon options:\n";
  text += help_entry("-h,--help", "Show this, or a command's own options", option_column);
  text += help_entry("-V,--version", "Print the version", option_column);
  for (const Option& option : global_options()) text += help_entry(option);
  return text + "\nEach of these has a variable: --cache-dir is PROVISION_CACHE_DIR.\n";
}

std::string command_help(const CommandSpec& command) {
  std::string text =
      wrap(fmt::format("{}\n\nUsage: {}\n", command.summary, usage_of(command)), usual_width);
  std::string positionals;
  std::string options;
  for (const Option& option : command.options)
    (option.is_positional() ? positionals : options) += help_entry(option);
  if (!positionals.empty()) text += "\nPositionals:\n" + positionals;
  if (!options.empty()) text += "\nOptions:\n" + options;
  return text + examples_text(command.examples) +
         "\n`provision help` lists the common options, such as --env, --gpu and --json.\n";
}

const CommandSpec* command_called(const std::string& word) {
  const bool means_apply = word == "sync" || word == "install";
  return find_named(all_commands(), means_apply ? "apply" : word);
}

std::string counterpart_of_option(const std::string& option) {
  if (includes(Strings{"--extra", "--optional", "--environment", "--feature"}, option))
    return "an extra or an environment is a row or a group here; give --row NAME or --group NAME";
  if (includes(Strings{"-P", "-U", "--upgrade-package"}, option))
    return "use `provision upgrade NAME --apply`";
  const std::map<std::string, std::string> others{
      {"--all-extras",
       "an extra is a row or a group here; give --all-groups, or each with --group"},
      {"--no-dev", "give --no-group dev"},
      {"--only-group",
       "give --no-default-groups --group NAME; the dependencies are always installed"},
      {"--script",
       "edit the script's `# /// script` block, and start it with `provision run FILE`"},
      {"--outdated", "use `provision outdated`"},
      {"-m", "write `provision run python -m MODULE`"}};
  return value_in(others, option);
}

Error unknown_command(const std::string& word) {
  const std::map<std::string, std::string> counterparts{
      {"uninstall", "`provision remove NAME`, then `provision apply`"},
      {"rm", "`provision remove NAME`, then `provision apply`"},
      {"update", "`provision upgrade`"},
      {"compile", "`provision lock`"},
      {"freeze", "`provision export --format requirements`"},
      {"ls", "`provision list`"},
      {"show", "`provision why NAME`"},
      {"search", "`provision find NAME`"},
      {"venv", "`provision apply`, which creates .venv"},
      {"shell", "`. .venv/bin/activate`, or `provision run COMMAND`"},
      {"activate", "`. .venv/bin/activate`, or `provision run COMMAND`"},
      {"pip", "`provision add`, `provision remove` or `provision list`"}};
  Strings names = each_of(all_commands(), &CommandSpec::name);
  const std::string message = fmt::format("unknown command `{}`", redact_urls(word));
  if (const auto found = counterparts.find(word); found != counterparts.end())
    return {Code::usage, message, "use " + found->second};
  return {Code::usage, message + did_you_mean(word, names), "see `provision --help`"};
}

}  // namespace provision
