#pragma once

// Proof by running, beyond the imports: libraries, kernels and the project's own test.

#include "check/gathered_check.h"
#include "check/import_trial.h"

namespace provision {

/// Starts the environment's Python as a user would, with its `.pth` files, and throws if that
/// fails.
void require_startup(const Environment& environment);

/// For an environment that holds this row: its pins and the `required` packages.
ImportTrial trial_of_row(const Session& session, const Environment& environment, const Host& host,
                         const LockedRow& row, const Strings& required, const Strings& skipped);

/// Has nvcc compile and link a kernel, where that matters. `check` holds all that is installed.
void try_compiler(Session& session, const Environment& environment, const GpuHost& gpu,
                  BinaryCheck& check, Trials& trials);

/// Exercises torch, and loads the libraries of each of `packages` that has been imported, and on a
/// GPU its kernels. `check` holds all that is installed.
void try_libraries(Session& session, const ImportTrial& trial, const Host& host, BinaryCheck& check,
                   const Strings& packages, Trials& trials);
/// Both for a row's pins.
void try_libraries_of_pins(Session& session, const ImportTrial& trial, const Host& host,
                           const LockedRow& row, Trials& trials);

/// The conflict for the findings that `is_refused` picks; nothing if there are none.
std::optional<Error> refusal_of(const Trials& trials,
                                const std::function<bool(const Finding&)>& is_refused);

/// Runs a shell command in `folder`, with the environment active, and throws if it fails.
void run_test_command(const std::string& command, const Environment& environment,
                      const fs::path& folder, Session& session);

}  // namespace provision
