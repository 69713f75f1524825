#pragma once

#include "oci/assembly.h"
#include "workflow/workspace.h"

namespace provision {

struct ImageOptions {
  ImageName target;
  /// What `docker load` calls the image in an archive.
  ImageName archive_name;
  /// In place of the manifest's.
  std::optional<ImageName> base;
  /// The base's name is looked up again, although the lock has its digest.
  bool pull = false;
  std::string row;
  bool locked = false;
  bool frozen = false;
  GroupChoice groups;
  InstallOptions install;
  PushOptions push;
};

struct MadeImage {
  std::string row;
  LockedBase base;
  Assembled image;
  Json findings;
  bool lock_written = false;
};

/// Picks the row for a base, checks it against that, and writes the image. The lock is written once
/// the check has passed.
MadeImage make_image(Session& session, const Location& location, const ImageOptions& options);

}  // namespace provision
