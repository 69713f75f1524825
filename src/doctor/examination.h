#pragma once

#include "check/gathered_check.h"
#include "project/project.h"
#include "session/session.h"

namespace provision {

/// All that can be seen of an environment, whoever made it. Nothing is written there.
struct Examination {
  Environment environment;
  Host host;
  /// In the order in which Python finds them. A name can come up more than once.
  std::vector<Distribution> installed;
  /// The gravest first.
  Findings findings;
  /// What was loaded for real, and worked.
  Strings tried;
  bool python_works = true;

  /// Its torch, Python and platform.
  Key key() const {
    Key key = host.torch ? host.torch->key : Key{};
    key.fill_from({.python = host.fixed_python, .platform = host.platform});
    return key;
  }

  enum class Depth { read, import };

  /// Of `--env`, `--system` or `--python`, else of the active environment, `.venv`, or the Python
  /// in use. A Python or a driver that does not work is a finding, and the other checks go on.
  static Examination of(Session& session, const Location& manifest, Depth depth,
                        const Strings& skipped);
  /// The environment that `of` would examine.
  static Environment subject(Session& session, const Location& manifest);
};

}  // namespace provision
