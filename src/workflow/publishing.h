#pragma once

#include "workflow/session.h"

namespace provision {

struct Published {
  Pin pin;
  /// False if the same bytes were already there.
  bool uploaded = false;
};

/// Uploads each wheel that is pinned by `path` (of `package`, unless that is empty), reads it
/// back, and rewrites its pin. `base_url` is where a folder target is served, if it is.
std::vector<Published> publish(Workspace& workspace, const std::string& package,
                               const std::string& target, const std::string& base_url);

}  // namespace provision
