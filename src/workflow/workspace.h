#pragma once

#include "session/project_locker.h"
#include "session/row_selector.h"
#include "source/source_packages.h"

namespace provision {

/// A project, with the services that depend on its indexes. Only commands see it whole.
struct Workspace {
  Workspace(Session& owner, const Location& location)
      : Workspace(owner, Project::load(location, owner.http)) {}
  Workspace(Session& owner, Project loaded);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  ProjectLocker locker() { return {session, project, sources.lock_services()}; }
  Destination destination(Destination::Access access) {
    return {session, project.location, access};
  }
  std::vector<Candidate> candidates() { return all_candidates(session, project, project.manifest); }
  RowSelector selector(const Destination& destination, RowSource source) {
    return RowSelector::of(session, project, project.manifest, destination, source);
  }

  Session& session;
  Project project;
  Indexes indexes;
  IndexClient index_client;
  Namesakes namesakes;
  Uv uv;
  SourcePackages sources;
};

/// For work that writes the lock. Loads the project and calls `work`, and does both again if
/// another process has changed that part of the lock meanwhile.
void with_current_lock(Session& session, const Location& location,
                       const std::function<void(Workspace&)>& work);

}  // namespace provision
