#pragma once

#include "project/script.h"
#include "workflow/workspace.h"

namespace provision {

/// What one command needs, apart from any project's environment.
struct CommandNeeds {
  /// Whatever `add` takes.
  Strings with;
  /// With this, the project does not count.
  std::optional<ScriptMetadata> metadata;
  fs::path script;
  /// The versions are chosen again.
  bool refresh = false;
};

/// An environment in the cache that has those, beside the script's or else the project's packages.
/// It has a manifest and a lock of its own, to which this applies, so it is checked and mended as
/// any other. The session's settings then name it.
Environment cached_environment(Session& session, const Location& project,
                               const CommandNeeds& needs);

}  // namespace provision
