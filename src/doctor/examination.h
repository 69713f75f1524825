#pragma once

#include "check/gathered_check.h"
#include "check/import_trial.h"
#include "project/project.h"
#include "session/session.h"

namespace provision {

/// What the environment's manifest says of imports, if it has one.
struct ImportTerms {
  bool are_allowed = true;
  Strings required;
  Strings skipped;
  /// The GPU libraries that it asks for in a flavour of its own choice.
  Strings stated_flavours;
};

/// All that can be seen of an environment, whoever made it. Nothing is written there.
struct Examination {
  Environment environment;
  Host host;
  /// In the order in which Python finds them. A name can come up more than once.
  std::vector<Distribution> installed;
  /// The gravest first.
  Findings findings;
  /// What the imports have shown, with the failures that `findings` explains by other causes.
  Trials trials;
  bool python_works = true;
  /// Whether nvcc is worth trying.
  bool may_compile = false;
  ImportTerms terms;

  /// Its torch, Python and platform.
  Key key() const {
    Key key = host.torch ? host.torch->key : Key{};
    key.fill_from({.python = host.fixed_python, .platform = host.platform});
    return key;
  }

  /// `read` runs nothing of any package's. The others go on from its findings.
  enum class Depth { read, import, libraries };

  /// Of `--env`, `--system` or `--python`, else of the active environment, `.venv`, or the Python
  /// in use. A Python or a driver that does not work is a finding, and the other checks go on.
  static Examination of(Session& session, const Location& manifest, Depth depth,
                        const Strings& skipped);
  /// A flavour that the manifest states is no fault.
  void take_terms(const ImportTerms& stated);
  /// Adds what running the packages shows, which takes far longer than all that `of` does.
  void run_packages(Session& session, Depth depth, const Strings& skipped);
  ImportTrial import_trial(const Session& session, const Strings& skipped) const;
  /// The environment that `of` would examine.
  static Environment subject(Session& session, const Location& manifest);
};

}  // namespace provision
