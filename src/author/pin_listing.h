#pragma once

#include "project/project.h"
#include "session/session.h"

namespace provision {

struct ListingOptions {
  Strings packages;
  bool all = false;
};

/// Pins the newest of a listing's wheels that fit the manifest's declared rows, or else this host.
std::vector<Pin> pin_listing(Session& session, const std::string& address, const Manifest& manifest,
                             const Location& location, const ListingOptions& options);

}  // namespace provision
