#include "cli/options.h"

namespace provision {
namespace {

bool takes_path(const Option& option) {
  return includes(Strings{"DIR", "FILE", "MANIFEST", "PYTHON", "TARGET", "COMMAND"},
                  option.value_name);
}

Strings words_for(const Option& option) {
  Strings choices = option.choices();
  if (option.name != "gpu") return choices;
  for (const GpuModel& gpu : common_gpus())
    choices.push_back(lower(replace_all(gpu.name, " ", "")));
  append(choices, Strings{"xpu", "none"});
  return choices;
}

std::string bash_script() {
  Strings names;
  std::string by_command;
  std::map<std::string, std::string> by_option;
  for (const CommandSpec& command : all_commands()) {
    names.push_back(command.name);
    Strings flags{"--help"};
    Strings operands;
    for (const Option& option : command.options + common_options_of(command)) {
      if (option.is_positional()) {
        append(operands, words_for(option));
        continue;
      }
      flags.push_back("--" + option.name);
      if (option.kind != Option::Kind::flag)
        by_option["--" + option.name] = join(words_for(option), " ");
    }
    by_command += fmt::format("      {}) flags='{}' operands='{}'; break ;;\n", command.name,
                              join(flags, " "), join(operands, " "));
  }
  std::string values;
  for (const auto& [name, choices] : by_option)
    values += fmt::format("    {}) operands='{}' ;;\n", name, choices);
  return fmt::format(R"(# shellcheck shell=bash
_provision() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} word flags='--help --version' operands='{}'
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in
{}    esac
  done
  case ${{COMP_WORDS[COMP_CWORD-1]}} in
{}  esac
  [[ $current == -* ]] && operands=$flags
  mapfile -t COMPREPLY < <(compgen -W "$operands" -- "$current")
}}
complete -o default -F _provision provision
)",
                     join(names, " "), by_command, values);
}

std::string zsh_argument(const Option& option) {
  std::string action = takes_path(option) ? "_files" : " ";
  if (!words_for(option).empty()) action = fmt::format("({})", join(words_for(option), " "));
  std::string help = option.help;
  for (const char* special : {"[", "]", ":"})
    help = replace_all(help, special, std::string("\\") + special);
  if (option.is_positional())
    return fmt::format("{}:{}:{}", option.kind == Option::Kind::positionals ? "*" : "", option.name,
                       action);
  if (option.kind == Option::Kind::flag) return fmt::format("--{}[{}]", option.name, help);
  return fmt::format("{}--{}=[{}]:{}:{}", option.kind == Option::Kind::list ? "*" : "", option.name,
                     help, option.name, action);
}

std::string zsh_script() {
  std::string commands;
  std::string cases;
  for (const CommandSpec& command : all_commands()) {
    commands +=
        fmt::format("    {}\n", shell_quote(fmt::format("{}:{}", command.name, command.summary)));
    cases += fmt::format("    {}) _arguments", command.name);
    for (const Option& option : command.options + common_options_of(command))
      cases += " \\\n      " + shell_quote(zsh_argument(option));
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef provision
_provision() {{
  local -a commands=(
{}  )
  if (( CURRENT == 2 )); then
    _describe command commands
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _provision ]]; then _provision "$@"; else compdef _provision provision; fi
)",
                     commands, cases);
}

Result run_completions(const Arguments& arguments, Session& /*session*/) {
  const std::string script = arguments.text("shell") == "bash" ? bash_script() : zsh_script();
  return {.json = {{"script", script}}, .text = script, .is_verbatim = true};
}

}  // namespace

CommandSpec completions_command() {
  return {
      "completions",
      "Print a shell's completion script",
      {{"shell", Option::Kind::positional, "bash|zsh", "The shell", true}},
      {"source <(provision completions bash)", "provision completions zsh > ~/.zfunc/_provision"},
      run_completions};
}

}  // namespace provision
