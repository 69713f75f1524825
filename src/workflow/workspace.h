#pragma once

#include "builder/package_builder.h"
#include "locking/project_locker.h"
#include "locking/row_selector.h"
#include "prebuilt/finder.h"

namespace provision {

/// A project, with the services that depend on its indexes. Only commands see it whole.
struct Workspace {
  Workspace(Session& owner, const Location& location)
      : Workspace(owner, Project::load(location, owner.http)) {}
  Workspace(Session& owner, Project loaded);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  ProjectLocker locker();
  /// It refers to the project, whose inputs this reads.
  Finder finder(FinderOptions options) {
    project.read_inputs(session.http);
    return {session, locker(), std::move(options)};
  }
  Destination destination(Destination::Access access) {
    return {session, project.location, access};
  }
  std::vector<Candidate> candidates() { return all_candidates(session, project, project.manifest); }
  RowSelector selector(const Destination& destination, RowsFrom source) {
    return RowSelector::of(session, project, project.manifest, destination, source);
  }

  Session& session;
  Project project;
  Indexes indexes;
  IndexClient index_client;
  Namesakes namesakes;
  Uv uv;
  PackageBuilder builder;
};

enum class Ending { done, restart };

/// For work that writes the lock. Loads the project and calls `work`, and does both again if that
/// asks for it, or if another process has changed that part of the lock meanwhile.
void with_restarts(Session& session, const Location& location,
                   const std::function<Ending(Workspace&)>& work,
                   Conflicts conflicts = Conflicts::refuse);

}  // namespace provision
