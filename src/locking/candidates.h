#pragma once

#include "project/project.h"
#include "rows/row.h"
#include "session/session.h"

namespace provision {

/// The manifest's rows, each with its entries in the lock if those are fresh. Rows whose keys name
/// no Python get those that the lock has, and `python` too unless it is empty.
std::vector<Candidate> candidates_of(Session& session, Project& project, const Manifest& manifest,
                                     const PythonVersion& python);

/// The lock's rows, fresh or not.
std::vector<Candidate> frozen_candidates(const Project& project);

/// Whether the Python of `.python-version` gets rows where the lock has only others.
enum class StatedPython { if_locked, always };

/// The rows for commands that are about no host in particular.
std::vector<Candidate> all_candidates(Session& session, Project& project, const Manifest& manifest,
                                      StatedPython stated = StatedPython::if_locked);

/// The alternatives for AMD's or Intel's GPUs among the stated ones that a locked family lacks, in
/// order. The rows for NVIDIA's are there without being asked for.
std::vector<Candidate> lacking_for_stated_gpus(const Settings& settings, const Manifest& manifest,
                                               const Candidate& base);

/// What the lock knows of binaries, apart from those that the manifest takes on trust.
Limits limits_in_force(const Project& project);

/// Throws a stale error unless `provision lock` would have nothing to do. Uses no network.
void require_fresh_lock(Session& session, Project& project);

}  // namespace provision
