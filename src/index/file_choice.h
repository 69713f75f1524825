#pragma once

#include <set>

#include "hosting/index_page.h"
#include "rows/mismatch.h"
#include "spec/cooling_off.h"
#include "spec/origin.h"

namespace provision {

/// One version of a package on an index, by the file that suits a runtime best.
struct Release {
  std::string name;
  Version version;
  IndexRef index;
  IndexFile file;
  bool sdist = false;
  /// Whether it is a wheel for one platform, and so may hold binaries.
  bool native = false;
  /// The glibc that it needs, if that is newer than the runtime's.
  Version newer_glibc;

  Mismatch mismatch(Part part, std::string wanted = "", std::string had = "") const {
    return {Mismatch::Of::file, part, std::move(wanted), std::move(had), file.name, name, version};
  }
};

struct ReleaseFilter {
  Runtime runtime;
  CoolingOff cooling_off;
  /// A version whose sdist will do even if it has wheels for other systems.
  std::optional<Version> any_form;
  bool only_sdists = false;
  /// A version with no wheel for the runtime's glibc may have one for up to this.
  std::string newest_glibc;
  /// The names of files that have been chosen before, and so are never too new.
  std::set<std::string> settled;
};

/// The best file of each version on a package's page, newest first. Adds to `passed_over`, unless
/// it is null, the files that are of no use.
std::vector<Release> choose_files(const IndexFiles& files, const IndexRef& index,
                                  const std::string& name, const ReleaseFilter& filter,
                                  Mismatches* passed_over);

}  // namespace provision
