#pragma once

#include "session/session.h"
#include "util/json.h"

namespace provision {

/// An option or a positional argument. Help, completions and PROVISION_… variables all come
/// from these.
struct Option {
  enum class Kind { flag, value, list, positional, positionals };

  std::string name;
  Kind kind;
  /// What help calls the value. "DIR", "FILE" and "MANIFEST" complete as paths, and "a|b" as one
  /// of those words.
  std::string value_name;
  std::string help;
  bool required = false;
  /// As in -v.
  char letter = 0;
  /// Whether this text in its variable is meant for it. Any is, where this is not set.
  std::function<bool(const std::string&)> takes_variable;

  bool is_positional() const { return kind >= Kind::positional; }
  std::string variable() const { return "PROVISION_" + upper(replace_all(name, "-", "_")); }
  Strings choices() const { return has(value_name, "|") ? split(value_name, '|') : Strings{}; }
};

using Options = std::vector<Option>;

/// What the command line and the variables gave, by option name.
class Arguments {
 public:
  void set(const std::string& name, Strings values) { values_[name] = std::move(values); }
  void unset(const std::string& name) { values_.erase(name); }

  bool flag(const std::string& name) const { return values_.contains(name); }
  std::string text(const std::string& name) const {
    return flag(name) ? values_.at(name).back() : "";
  }
  Strings list(const std::string& name) const { return flag(name) ? values_.at(name) : Strings{}; }
  /// Package names, normalised. They may also be separated by commas.
  Strings names(const std::string& name) const;
  unsigned number(const std::string& name, unsigned fallback, unsigned least, unsigned most) const;
  /// Throws a usage error if both were given.
  void exclusive(const std::string& first, const std::string& second) const;

 private:
  std::map<std::string, Strings> values_;
};

/// What a command has to say on stdout, as text and as JSON.
struct Result {
  Json json = Json::object();
  std::string text;
  /// Set if it has a result to show, and fails all the same.
  std::optional<Error> failure;
  /// The text only reports that the work is done, so `--quiet` drops it.
  bool is_summary = false;
  /// The text is for a program or a file, and is not fitted to a terminal.
  bool is_verbatim = false;
};

struct CommandSpec {
  std::string name;
  std::string summary;
  Options options;
  Strings examples;
  std::function<Result(const Arguments&, Session&)> run;
};

/// One heading of the help.
struct CommandGroup {
  std::string title;
  std::vector<CommandSpec> commands;
};

const std::vector<CommandGroup>& command_groups();
const std::vector<CommandSpec>& all_commands();

CommandSpec add_command();
CommandSpec apply_command();
CommandSpec audit_command();
CommandSpec build_command();
CommandSpec bundle_command();
CommandSpec cache_command();
CommandSpec check_command();
CommandSpec completions_command();
CommandSpec doctor_command();
CommandSpec explain_command();
CommandSpec export_command();
CommandSpec find_command();
CommandSpec image_command();
CommandSpec import_command();
CommandSpec init_command();
CommandSpec inspect_command();
CommandSpec key_command();
CommandSpec list_command();
CommandSpec lock_command();
CommandSpec matrix_command();
CommandSpec outdated_command();
CommandSpec probe_command();
CommandSpec publish_command();
CommandSpec remove_command();
CommandSpec rollback_command();
CommandSpec run_command();
CommandSpec tree_command();
CommandSpec upgrade_command();
CommandSpec verify_command();
CommandSpec why_command();

}  // namespace provision
