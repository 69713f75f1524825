#pragma once

// Proof by running: the only code that executes what is installed.

#include "check/gathered_check.h"
#include "session/session.h"

namespace provision {

/// Starts the environment's Python as a user would, with its `.pth` files, and throws if that
/// fails.
void require_startup(const Environment& environment);

struct Trials {
  /// What worked, as in "import torch".
  Strings tried;
  Findings findings;

  /// The incompatible error for what failed; nothing if all worked.
  std::optional<Error> failure() const;
};

struct TrialRequest {
  /// Their top-level modules are imported.
  Strings packages;
  /// So are theirs, and their libraries are loaded too, and on a GPU their kernels.
  Strings thoroughly;
};

/// Tries torch, and then each package in a process of its own. `check` holds all that is installed.
/// A library that the check has doubts about may fail without failing its package.
Trials try_packages(Session& session, const Environment& environment, const Host& host,
                    BinaryCheck& check, const TrialRequest& request);

/// The same for a row's pins, its editable packages and the `required` ones, less the `skipped`.
Trials try_row(Session& session, const Environment& environment, const Host& host,
               const LockedRow& row, const Strings& required, const Strings& skipped);

/// Runs a shell command in `folder`, with the environment active, and throws if it fails.
void run_test_command(const std::string& command, const Environment& environment,
                      const fs::path& folder, Session& session);

}  // namespace provision
