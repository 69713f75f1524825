#pragma once

#include "hosting/upload_place.h"
#include "workflow/workspace.h"

namespace provision {

struct Published {
  Pin pin;
  /// False if the same bytes were already there.
  bool uploaded = false;
};

/// Uploads each wheel that is pinned by `path` (of `packages`, unless that is empty), reads it
/// back, and then rewrites their pins. `target` may name one of the manifest's sources. `base_url`
/// is where a folder target is served, if it is.
std::vector<Published> publish(Workspace& workspace, const Strings& packages,
                               const std::string& target, const std::string& base_url,
                               Visibility if_new);

}  // namespace provision
