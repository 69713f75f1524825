#pragma once

#include "cli/command.h"

namespace provision {

struct Invocation {
  /// Null if all that was asked for is `text`: help, or the version.
  const CommandSpec* command = nullptr;
  Arguments arguments;
  std::string text;
};

/// Reads the command line, then the PROVISION_… variables for what it leaves out.
Invocation parse_command_line(const Strings& typed);

}  // namespace provision
