#pragma once

#include "install/environment.h"
#include "project/project.h"
#include "session/session.h"

namespace provision {

/// Which of two environments a command means, where no option names one.
enum class Prefer {
  /// The `.venv` beside the manifest if it exists, else the active environment unless that is
  /// conda's base or another project's, else a new `.venv`.
  projects_own,
  /// The active one, whatever it is, else `.venv`: for commands that are about no manifest.
  active
};

/// For a command that works with a manifest or without one.
Prefer preference_at(const Location& manifest);

struct ChosenPrefix {
  fs::path path;
  /// Says which active environment was passed over, and why; empty if none was.
  std::string note;
};

/// `--env`, or else as `prefer` says.
ChosenPrefix choose_prefix(const Settings& settings, const Location& manifest, Prefer prefer);

/// How an environment's state names its manifest. A neighbour is named by a relative path, so that
/// the two can move together.
std::string owner_mark(const Location& manifest, const fs::path& prefix);

/// The manifest that an environment was last made from; `nearest` if it does not know, or that file
/// is gone.
Location applied_manifest(const Environment& environment, const Location& nearest);

}  // namespace provision
