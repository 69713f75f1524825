#include "cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/options.h"
#include "util/config.h"

namespace provision {
namespace {

using Kind = Option::Kind;

void declare(CLI::App& app, const Option& option, const std::string& group) {
  const std::string short_name =
      option.name == "verbose" || option.name == "quiet" || option.name == "output"
          ? fmt::format("-{},", option.name[0])
          : "";
  const std::string name =
      option.is_positional() ? option.name : fmt::format("{}--{}", short_name, option.name);
  CLI::Option* added = option.kind == Kind::flag
                           ? app.add_flag(name, option.help)
                           : app.add_option(name, CLI::callback_t(), option.help);
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.kind == Kind::positionals) added->expected(0, -1)->allow_extra_args();
  if (option.kind != Kind::flag) added->option_text(option.value_name);
  if (!option.is_positional()) added->group(group);
}

std::optional<bool> truth_of(const std::string& text) {
  if (includes(Strings{"1", "true", "yes", "on"}, lower(text))) return true;
  if (includes(Strings{"", "0", "false", "no", "off"}, lower(text))) return false;
  return std::nullopt;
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
  if (text.empty() || (option.name == "upgrade" && (text == "0" || text == "false"))) return {};
  // bootstrap.sh has the same variable, for a checkout or a git URL.
  if (option.name == "source" && !(has(text, "=") && is_word(before(text, "="), "-_."))) return {};
  // `cache prune` has a flag of the same name as the common option.
  const bool is_for_the_other = option.kind == Kind::flag
                                    ? includes(Strings{"keep", "drop", "auto"}, text)
                                    : truth_of(text).has_value();
  if (option.name == "archives" && is_for_the_other) return {};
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
  Strings known;
  for (const Option& option :
       command == nullptr ? global_options() : command->options + global_options())
    known.push_back("--" + option.name);
  for (const CommandSpec& spec : all_commands()) {
    if (command == nullptr) known.push_back(spec.name);
  }
  const char* kind = command == nullptr ? "command" : "argument";
  return {Code::usage,
          fmt::format("unknown {} `{}`{}", word.starts_with('-') ? "option" : kind,
                      redact_urls(word), did_you_mean(before(word, "="), known)),
          fmt::format("see `provision {}--help`", command == nullptr ? "" : command->name + " ")};
}

}  // namespace

Invocation parse_command_line(const Strings& given) {
  CLI::App top("Installs torch and hash-pinned CUDA wheels, and checks first that they can work.",
               "provision");
  top.set_version_flag("-V,--version", fmt::format("provision {}", program_version));
  top.get_formatter()->column_width(34);
  top.allow_extras()->require_subcommand(0, 1);
  top.footer(
      "Examples:\n  provision add flash-attn\n  provision apply\n  provision doctor\n\nEach option "
      "has a "
      "variable: --cache-dir is PROVISION_CACHE_DIR.");
  for (const Option& option : global_options()) declare(top, option, "Common options");
  for (const CommandSpec& command : all_commands()) {
    CLI::App* app = top.add_subcommand(command.name, command.summary)->group("Commands");
    app->footer(fmt::format("Examples:\n{}", indent(join(command.examples, "\n"))));
    for (const Option& option : command.options) declare(*app, option, "Options");
    for (const Option& option : common_options_of(command)) declare(*app, option, "Common options");
  }
  // What follows `--` is never an option.
  const auto divider = std::ranges::find(given, "--");
  const Strings own = with_explicit_upgrade({given.begin(), divider});
  try {
    top.parse(Strings(own.rbegin(), own.rend()));
  } catch (const CLI::CallForHelp&) {
    return {.text = top.help()};
  } catch (const CLI::CallForVersion& version) {
    return {.text = fmt::format("{}\n", version.what())};
  } catch (const CLI::Error& error) {
    throw Error(Code::usage, redact_urls(error.what()), "see `provision COMMAND --help`");
  }
  const CLI::App* app = top.get_subcommands().empty() ? nullptr : top.get_subcommands()[0];
  const CommandSpec* command =
      app == nullptr ? nullptr : find_named(all_commands(), app->get_name());
  if (const Strings extras = top.remaining(true); !extras.empty())
    throw unexpected(extras[0], command);
  if (command == nullptr)
    throw Error(Code::usage, "no command was given",
                "see `provision --help`; most people want `provision apply`");
  Invocation invocation{command, collect(top, *app, *command)};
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
