#pragma once

#include <chrono>
#include <optional>

#include "util/environ.h"
#include "util/text.h"

namespace provision {

struct Command {
  /// The program's path, then its arguments. No shell is involved.
  Strings arguments;
  /// The child's whole environment; this process's if absent.
  std::optional<Variables> variables;
  fs::path folder;
  /// Zero means none.
  std::chrono::seconds timeout{0};
  /// Receives both streams as they arrive. Only their ends are then kept in the Outcome.
  ChunkSink on_output;
  /// What it has started is killed once it ends.
  bool ends_its_children = false;
  /// Its standard input: a few lines at most.
  std::string input;
  /// If there are any, it can read only below these folders, and write only below `writable`,
  /// where the kernel has Landlock.
  std::vector<fs::path> readable;
  std::vector<fs::path> writable;
};

struct Outcome {
  /// 128 + N after signal N, and 127 if the program could not start.
  int status = 0;
  bool timed_out = false;
  std::string out;
  std::string err;

  bool ok() const { return status == 0 && !timed_out; }
};

/// Runs a program with no terminal. On a timeout or an interrupt it is killed, with
/// all that it has started, apart from daemons.
Outcome run(const Command& command);

}  // namespace provision
