#include "prebuilt/listed_builds.h"

#include "prebuilt/listings.h"

namespace provision {

std::vector<ListedBuild> listed_builds(Session& session, const Project& project,
                                       const ListingRequest& request) {
  const Key& key = request.key;
  const std::string& name = request.package;
  const Sources sources = those(sources_of(session, project), [&](const Source& source) {
    return includes(request.sources, source.name) && source.may_hold(name);
  });
  Situations situations;
  for (const Backend& backend : request.backends)
    situations.push_back(
        {.key = {.backend = backend, .python = key.python, .platform = key.platform}});
  std::optional<Listings> listings;
  const auto read = [&](Refresh refresh) {
    listings.emplace(session, sources, refresh)
        .read({name}, situations, [](const auto&, const auto&) { return true; });
    return listings->builds_of(name);
  };
  std::vector<Prebuilt*> builds = read(Refresh::none);
  const auto lacks_it = [&] {
    return builds.empty() || (!request.version.empty() &&
                              !includes(each_of(builds, &Prebuilt::version), request.version));
  };
  if (!request.version.empty() && lacks_it() && listings->unread(name).empty())
    builds = read(Refresh::all);
  if (lacks_it() && !listings->unread(name).empty()) {
    throw Error(Code::network,
                fmt::format("the GPU builds of {} are at the source {}, which cannot be read", name,
                            listings->unread(name)[0]->name),
                "try again, name a mirror of it, or " + request.way_round);
  }

  const auto is_too_new = [&](const IndexFile& file) {
    const auto has_it = [&](const LockedRow& row) {
      return includes(each_of(row.packages, &LockedPackage::file), file.name);
    };
    return project.manifest.cooling_off.of(name).excludes(file.upload_time) &&
           std::ranges::none_of(project.lock.rows, has_it);
  };
  std::erase_if(builds, [&](const Prebuilt* build) {
    return build->file.yanked || is_too_new(build->file) || build->version.is_prerelease() ||
           !build->tags.allows(key.python, key.platform) ||
           (!project.manifest.glibc.empty() &&
            Version::of(build->glibc) > Version::of(project.manifest.glibc));
  });
  std::ranges::stable_sort(builds, std::greater(), [](const Prebuilt* build) {
    return std::pair(build->version, build->key.backend.version());
  });
  return each_of(builds, [](const Prebuilt* build) {
    return ListedBuild{build->version, build->key.backend, build->file};
  });
}

}  // namespace provision
