#include "prebuilt/library_builds.h"

#include "prebuilt/listings.h"

namespace provision {

std::vector<ListedBuild> builds_of_library(Session& session, const Project& project,
                                           const GpuLibrary& library, const Key& key) {
  const Sources sources = those(sources_of(session, project), [&](const Source& source) {
    return source.name == library.source;
  });
  Situations situations;
  for (const auto& [backend, flavour] : library.flavours)
    situations.push_back(
        {.key = {.backend = backend, .python = key.python, .platform = key.platform}});
  Listings listings(session, sources, Refresh::none);
  listings.read({library.name}, situations, [](const auto&, const auto&) { return true; });
  std::vector<Prebuilt*> builds = listings.builds_of(library.name);
  if (builds.empty() && !listings.unread(library.name).empty()) {
    throw Error(Code::network,
                fmt::format("the GPU builds of {} are at the source {}, which cannot be read",
                            library.name, library.source),
                "try again, name a mirror of it, or pass --no-default-sources to compile the "
                "index's package");
  }

  std::erase_if(builds, [&](const Prebuilt* build) {
    return build->file.yanked || build->version.is_prerelease() ||
           !build->tags.allows(key.python, key.platform) ||
           (!project.manifest.glibc.empty() &&
            Version::of(build->glibc) > Version::of(project.manifest.glibc));
  });
  std::ranges::stable_sort(builds, std::greater(), [](const Prebuilt* build) {
    return std::pair(build->version, build->key.backend.version());
  });
  return each_of(builds, [](const Prebuilt* build) {
    const std::string& hash = build->file.sha256;
    return ListedBuild{build->version, build->key.backend,
                       build->file.url.str() + (hash.empty() ? "" : "#sha256=" + hash)};
  });
}

}  // namespace provision
