#pragma once

#include "index/namesakes.h"
#include "project/project.h"
#include "session/session.h"

namespace provision {

/// The address of each index. Flags are checked at once; variables and other tools' files are read
/// when that index is first asked.
std::map<std::string, Lazy<Url>> index_urls(const Settings& settings, const Manifest& manifest);

/// The bundles to fetch from first: the project's own folder if it is one, then each `--mirror`.
std::vector<Url> mirrors_of(const Settings& settings, const Project& project);

/// Every index but PyPI and PyTorch's that the manifest, its requirements files, or the settings of
/// pip and uv name.
std::vector<OtherIndex> other_indexes(const Settings& settings, const Project& project,
                                      const Indexes& indexes);

}  // namespace provision
