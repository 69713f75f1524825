#pragma once

#include "project/project.h"
#include "session/session.h"

namespace provision {

/// A source as this run reaches it. Its kind is stated, its mirror has taken the place of its
/// `url`, and a folder is a file URL.
struct Source : SourceSpec {
  bool in_manifest = false;
  /// Lower comes first. Each of the manifest's has its own, and the catalogue's share one for each
  /// level of trust.
  size_t precedence = 0;

  bool is_community() const { return trust == Trust::community; }
  /// "Astral (vendor)", or "the source team".
  std::string builder() const;
};

using Sources = std::vector<Source>;

/// The manifest's own, with no regard to mirrors.
Sources declared_sources(const Project& project, const Credentials& credentials);

/// The manifest's sources in their order, and then the catalogue's, the most trusted first.
Sources sources_of(const Session& session, const Project& project);

/// Throws a usage error unless there is one of that name. `option` is what gave the name.
const Source& source_named(const Sources& sources, const std::string& name,
                           std::string_view option);

}  // namespace provision
