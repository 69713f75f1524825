#pragma once

#include "cli/command.h"

namespace provision {

std::string program_help();
std::string command_help(const CommandSpec& command);

/// The command of that name, or the one that another tool's word for it leads to. Null if there is
/// none.
const CommandSpec* command_called(const std::string& word);
Error unknown_command(const std::string& word);
/// What to do in place of another tool's option; empty for any other word.
std::string counterpart_of_option(const std::string& option);

}  // namespace provision
