#pragma once

// From a project's rows and a host to the situations that builds are wanted for.

#include "prebuilt/situation.h"
#include "project/project.h"
#include "session/session.h"

namespace provision {

/// The machine that a command runs on, or that the options describe.
struct Here {
  Host host;
  PythonVersion python;
  /// `--gpu` or `--driver` was given.
  bool is_stated = false;
  bool names_driver = false;

  static Here of(Session& session, const Project& project);
};

/// One for each row that the manifest would have without the pins of `left_out`. Of derived rows,
/// only the complete. `project` must have read its inputs, and outlive the result.
Situations situations_of(const Project& project, const Here& here, const Strings& left_out);

/// Those that can stand in for each other: the variants of a declared row, or all derived rows, for
/// each Python and platform that the manifest lists.
std::vector<Situations> interchangeable(const Situations& situations, const Manifest& manifest);

/// Adds the parts of `key` to each, and drops those that have others. Throws if none is left.
void narrow_situations(Situations& situations, const Key& key);

/// The package, in the versions that the project's requirements allow there.
Want want_of(const std::string& name, const Project& project, const Situation& situation);

}  // namespace provision
