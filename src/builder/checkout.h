#pragma once

#include "project/lock.h"
#include "session/session.h"
#include "util/files.h"

namespace provision {

/// Checks a git package out into `folder`, through a clone in the cache, and returns the commit.
/// `userinfo` is the login in the manifest's spelling of its address, if that has one.
std::string check_out_git(Session& session, const LockedPackage& package,
                          const std::string& userinfo, const fs::path& folder);

/// Unpacks a source archive with `python`, and returns the project's folder inside `folder`.
/// `name` is what messages call the archive.
fs::path unpack_sdist(const fs::path& archive, const std::string& name, const fs::path& python,
                      const fs::path& folder);

}  // namespace provision
