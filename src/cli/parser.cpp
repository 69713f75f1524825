#include "cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/help.h"
#include "cli/options.h"
#include "util/config.h"

namespace provision {
namespace {

using Kind = Option::Kind;

void declare(CLI::App& app, const Option& option) {
  const std::string short_name = option.letter == 0 ? "" : fmt::format("-{},", option.letter);
  const std::string name =
      option.is_positional() ? option.name : fmt::format("{}--{}", short_name, option.name);
  CLI::Option* added = option.kind == Kind::flag
                           ? app.add_flag(name, option.help)
                           : app.add_option(name, CLI::callback_t(), option.help);
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.kind == Kind::positionals) added->expected(0, -1)->allow_extra_args();
}

bool is_true(const Option& option, const std::string& text) {
  if (const auto truth = truth_of(text)) return *truth;
  throw Error(Code::usage,
              fmt::format("--{} ({}) cannot be `{}`", option.name, option.variable(), text),
              "give 1 or 0");
}

Strings values_in(const CLI::App& app, const Option& option) {
  const CLI::Option* parsed =
      app.get_option_no_throw(option.is_positional() ? option.name : "--" + option.name);
  return parsed == nullptr ? Strings{} : parsed->results();
}

Strings values_in_variable(const Option& option, const Arguments& given) {
  const std::string text =
      option.is_positional() && option.name != "manifest" ? "" : variable(option.variable());
  // A flag overrules the variable of its opposite.
  for (const auto& [one, other] : {std::pair{"env", "system"},
                                   {"locked", "frozen"},
                                   {"verbose", "quiet"},
                                   {"compile-bytecode", "no-compile-bytecode"}}) {
    if ((option.name == one && given.flag(other)) || (option.name == other && given.flag(one)))
      return {};
  }
  if (text.empty() || (option.takes_variable && !option.takes_variable(text))) return {};
  return option.kind == Kind::list ? words(text, option.name == "gpu" ? "," : ", ") : Strings{text};
}

Arguments collect(const CLI::App& top, const CLI::App& app, const CommandSpec& command) {
  const Options options = command.options + common_options_of(command);
  Arguments arguments;
  const auto store = [&](const Option& option, const Strings& values) {
    if (values.empty() || (option.kind == Kind::flag && !is_true(option, values.back()))) return;
    if (!option.choices().empty() && !includes(option.choices(), values.back())) {
      throw Error(Code::usage,
                  fmt::format("`{}` is not valid for {}{}", values.back(), option.name,
                              did_you_mean(values.back(), option.choices())),
                  fmt::format("give one of {}", join(option.choices(), ", ")));
    }
    if (option.kind == Kind::positional && values.size() > 1)
      throw Error(Code::usage, fmt::format("`{}` is one argument too many", values.back()),
                  fmt::format("see `provision {} --help`", command.name));
    arguments.set(option.name, values);
  };
  std::vector<const Option*> unset;
  for (const Option& option : options) {
    const bool is_own = find_named(command.options, option.name) != nullptr;
    Strings values = is_own ? Strings{} : values_in(top, option);
    append(values, values_in(app, option));
    if (values.empty()) unset.push_back(&option);
    store(option, values);
  }
  const Arguments typed = arguments;
  for (const Option* option : unset) store(*option, values_in_variable(*option, typed));
  return arguments;
}

/// Gives a bare `--upgrade` a value, so that it does not swallow the manifest.
Strings with_explicit_upgrade(Strings words) {
  for (size_t i = 0; i < words.size(); ++i) {
    const bool named = i + 1 < words.size() && is_word(words[i + 1], "-_.,") &&
                       is_alnum(words[i + 1][0]) && !words[i + 1].ends_with(".toml");
    if (words[i] == "--upgrade" && !named) words[i] = "--upgrade=*";
  }
  return words;
}

Error unexpected(const std::string& word, const CommandSpec* command) {
  if (const std::string advice = counterpart_of_option(before(word, "=")); !advice.empty())
    return {Code::usage, fmt::format("unknown option `{}`", redact_urls(word)), advice};
  Strings known;
  for (const Option& option :
       command == nullptr ? global_options() : command->options + global_options())
    known.push_back("--" + option.name);
  return {Code::usage,
          fmt::format("unknown {} `{}`{}", word.starts_with('-') ? "option" : "argument",
                      redact_urls(word), did_you_mean(before(word, "="), known)),
          fmt::format("see `provision {}--help`", command == nullptr ? "" : command->name + " ")};
}

/// The position of the first word from `start` on that is neither an option nor its value.
size_t first_operand(const Strings& words, size_t start, const Options& options) {
  size_t at = start;
  for (; at < words.size() && words[at].starts_with('-') && words[at] != "--"; ++at) {
    const Option* option = find_named(options, after(words[at], "--"));
    if (option != nullptr && option->kind != Kind::flag) ++at;
  }
  return std::min(at, words.size());
}

/// `pip install NAME` adds a package, where `pixi install` only applies.
void refuse_install_of_packages(const Strings& words, size_t at, const CommandSpec& apply) {
  const auto is_for_add = [](const std::string& word) { return word == "-r" || word == "-e"; };
  const size_t operand = first_operand(words, at + 1, apply.options + global_options());
  if (operand == words.size() || words[operand] == "--") return;
  const std::string& word = words[operand];
  const bool is_manifest = word.ends_with(".toml") || is_file(fs::path(word) / "wheels.toml");
  if (is_manifest && std::ranges::none_of(words, is_for_add)) return;
  if (words[operand - 1] == "-e" && !is_folder(Editable::parse(word).path))
    throw Error(Code::usage, "`install` has no -e", counterpart_of_option("--environment"));
  Strings quoted;
  for (size_t i = at + 1; i < words.size(); ++i)
    quoted.push_back(shell_quote(redact_urls(words[i])));
  throw Error(Code::usage, "`install` applies the manifest, and takes no packages",
              fmt::format("run `provision add {} --apply`", join(quoted, " ")));
}

/// Spells out what is short for something else: `help COMMAND`, another tool's word for a command,
/// and `run` with no `--`.
Strings in_full(Strings words) {
  const size_t at = first_operand(words, 0, global_options());
  if (at == words.size() || words[at] == "--") return words;
  if (words[at] == "help") {
    const size_t topic = first_operand(words, at + 1, global_options());
    if (topic == words.size() || words[topic] == "help") return {"--help"};
    return in_full({words[topic], "--help"});
  }
  const CommandSpec* command = command_called(words[at]);
  if (command == nullptr) {
    // It may be the value of an option that is unknown, or belongs after the command.
    if (at > 0 && words[at - 1].starts_with("--") &&
        find_named(global_options(), before(words[at - 1].substr(2), "=")) == nullptr)
      return words;
    throw unknown_command(words[at]);
  }
  if (words[at] == "install") refuse_install_of_packages(words, at, *command);
  words[at] = command->name;
  if (command->name != "run") return words;
  const size_t program = first_operand(words, at + 1, command->options + global_options());
  if (program < words.size() && words[program] != "--")
    words.insert(words.begin() + static_cast<ptrdiff_t>(program), "--");
  return words;
}

const CommandSpec* command_in(const CLI::App& top) {
  if (top.get_subcommands().empty()) return nullptr;
  return find_named(all_commands(), top.get_subcommands()[0]->get_name());
}

}  // namespace

Invocation parse_command_line(const Strings& typed) {
  const Strings given = in_full(typed);
  CLI::App top("", "provision");
  top.set_version_flag("-V,--version", fmt::format("provision {}", program_version));
  top.allow_extras()->require_subcommand(0, 1);
  for (const Option& option : global_options()) declare(top, option);
  for (const CommandSpec& command : all_commands()) {
    CLI::App* app = top.add_subcommand(command.name, command.summary);
    for (const Option& option : command.options + common_options_of(command)) declare(*app, option);
  }
  // What follows `--` is never an option.
  const auto divider = std::ranges::find(given, "--");
  const Strings own = with_explicit_upgrade({given.begin(), divider});
  try {
    top.parse(Strings(own.rbegin(), own.rend()));
  } catch (const CLI::CallForHelp&) {
    const CommandSpec* command = command_in(top);
    return {.text = command == nullptr ? program_help() : command_help(*command)};
  } catch (const CLI::CallForVersion& version) {
    return {.text = fmt::format("{}\n", version.what())};
  } catch (const CLI::Error& error) {
    throw Error(Code::usage, redact_urls(error.what()), "see `provision COMMAND --help`");
  }
  const CommandSpec* command = command_in(top);
  if (const Strings extras = top.remaining(true); !extras.empty())
    throw unexpected(extras[0], command);
  if (command == nullptr)
    throw Error(Code::usage, "no command was given",
                "see `provision --help`; most people want `provision apply`");
  Invocation invocation{command, collect(top, *top.get_subcommands()[0], *command)};
  Strings rest(divider + (divider == given.end() ? 0 : 1), given.end());
  for (const Option& option : command->options) {
    if (option.is_positional() && !rest.empty() &&
        (option.kind == Kind::positionals ||
         (rest.size() == 1 && !invocation.arguments.flag(option.name)))) {
      Strings values = invocation.arguments.list(option.name);
      append(values, std::exchange(rest, {}));
      invocation.arguments.set(option.name, values);
    }
    if (option.required && !invocation.arguments.flag(option.name)) {
      throw Error(Code::usage,
                  fmt::format("`{}` needs {}{}", command->name,
                              option.is_positional() ? "" : fmt::format("--{} ", option.name),
                              option.value_name),
                  "for example: " + command->examples[0]);
    }
  }
  if (!rest.empty()) throw unexpected(rest[0], command);
  return invocation;
}

}  // namespace provision
