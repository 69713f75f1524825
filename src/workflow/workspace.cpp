#include "workflow/workspace.h"

#include "session/index_settings.h"
#include "session/lock_file.h"

namespace provision {
namespace {

constexpr int most_starts = 20;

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
      sources(session, project, index_client, namesakes, uv) {}

void with_current_lock(Session& session, const Location& location,
                       const std::function<void(Workspace&)>& work) {
  for (int starts = 1;; ++starts) {
    Workspace workspace(session, location);
    try {
      work(workspace);
      return;
    } catch (const LockChanged& change) {
      if (starts == most_starts) throw;
      session.reporter.info(fmt::format("{}; starting again", change.what()));
    }
  }
}

}  // namespace provision
