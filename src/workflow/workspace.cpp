#include "workflow/workspace.h"

#include "locking/lock_file.h"
#include "prebuilt/catalogue.h"
#include "prebuilt/listed_builds.h"
#include "session/index_settings.h"

namespace provision {
namespace {

constexpr int most_starts = 20;

bool lacks_wheels(const std::string& name) {
  return Catalogue::built_in().is_missing_from_pypi(name);
}

Ending start_once(Workspace workspace, const std::function<Ending(Workspace&)>& work) {
  try {
    return work(workspace);
  } catch (const LockChanged& change) {
    workspace.session.reporter.info(fmt::format("{}; starting again", change.what()));
    return Ending::restart;
  }
}

}  // namespace

Workspace::Workspace(Session& owner, Project loaded)
    : session(owner),
      project(std::move(loaded)),
      indexes(session.http, index_urls(session.settings, project.manifest)),
      index_client(project, indexes, session.http, session.store,
                   mirrors_of(session.settings, project)),
      namesakes(project.manifest,
                lazy([this] { return other_indexes(session.settings, project, indexes); }), indexes,
                session.http, session.store),
      uv(index_client, session.store, session.cache),
      builder(session, project, index_client, namesakes, uv, lacks_wheels) {
  project.needs_pin = lacks_wheels;
}

ProjectLocker Workspace::locker() {
  LockServices services = builder.lock_services();
  services.list_builds = [this](const ListingRequest& request) {
    return listed_builds(session, project, request);
  };
  return {session, project, services};
}

void with_restarts(Session& session, const Location& location,
                   const std::function<Ending(Workspace&)>& work, Conflicts conflicts) {
  for (int starts = 0; starts < most_starts; ++starts) {
    if (start_once({session, Project::load(location, session.http, conflicts)}, work) ==
        Ending::done)
      return;
  }
  throw LockChanged(location);
}

}  // namespace provision
