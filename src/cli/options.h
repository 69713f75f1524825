#pragma once

// The options that several commands share, and their values.

#include "cli/command.h"
#include "locking/project_locker.h"
#include "project/scope.h"
#include "sync/sync_plan.h"

namespace provision {

Option flag(std::string name, std::string help);
Option value(std::string name, std::string value_name, std::string help);
Option list(std::string name, std::string value_name, std::string help);
Option with_letter(char letter, Option option);
/// For a variable that something else has too.
Option with_variable_if(std::function<bool(const std::string&)> is_meant, Option option);
Option without_variable(Option option);
/// What "1", "no" and the like say; nothing for another word.
std::optional<bool> truth_of(const std::string& text);
Options operator+(Options first, const Options& second);

/// The options that every command takes.
const Options& global_options();
/// Those of them that the command has no option of its own for, as `cache` has `--archives`.
Options common_options_of(const CommandSpec& command);
/// For a place that is written to. `what` names it in the error that a URL gets.
fs::path local_path_from(const std::string& text, std::string_view what);

Settings settings_from(const Arguments& arguments);

Option manifest_argument();
/// For commands whose arguments are something else.
Option manifest_option();
Option row_option();
Options group_options();
GroupChoice group_choice_from(const Arguments& arguments);
Option allow_pth_option();
/// `--row`, `--group` and `--dev`, as the part of the manifest to edit.
Options scope_options();
Scope scope_from(const Arguments& arguments);
Option no_project_option();
Option insecure_registry_option();
Option import_timeout_option();

Options bytecode_options();
Bytecode bytecode_from(const Arguments& arguments);
Options check_options();
CheckPolicy policy_from(const Arguments& arguments);

Options install_options();
InstallOptions install_options_from(const Arguments& arguments);

Options lock_options();
Option exclude_newer_option();
LockOptions lock_options_from(const Arguments& arguments);

std::optional<Key> key_from(const Arguments& arguments);

/// What `--locked` says of rows that are missing from the lock, or stale.
StaleRows stale_rows_from(const Arguments& arguments);

}  // namespace provision
