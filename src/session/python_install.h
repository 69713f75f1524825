#pragma once

#include "session/session.h"
#include "solve/uv.h"

namespace provision {

struct PythonDownload {
  PythonVersion version;
  /// Empty for this machine's.
  std::string platform;
  /// uv makes a folder for it in this one.
  fs::path folder;
  // For messages: where it goes, what has none, and the other way to get one.
  std::string shown_folder;
  std::string lacking;
  std::string by_hand;
};

/// Has uv install a Python. Throws a conflict if that is turned off.
void download_python(Session& session, Uv& uv, const PythonDownload& wanted,
                     const std::function<bool()>& has_arrived);

/// Finds a Python of this version, or has uv install one. With no version, any will do.
Python require_python(Session& session, Uv& uv, const PythonVersion& version);

}  // namespace provision
