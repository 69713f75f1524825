#pragma once

#include "project/project.h"
#include "session/session.h"

namespace provision {

/// The address of each index. Flags are checked at once; variables and other tools' files are read
/// when that index is first asked.
std::map<std::string, Lazy<Url>> index_urls(const Settings& settings, const Manifest& manifest);

/// The bundles to fetch from first: the project's own folder if it is one, then each `--mirror`.
std::vector<Url> mirrors_of(const Settings& settings, const Project& project);

/// Warns of each further index in pip's or uv's settings that the manifest does not declare.
void warn_of_extra_indexes(const Manifest& manifest, Reporter& reporter);

}  // namespace provision
