#pragma once

// Writing a project's lock. What is written was worked out from the lock as it was read, so it
// must not replace what another process has written since.

#include <memory>

#include "project/project.h"
#include "rows/row.h"

namespace provision {

/// Another process has changed the part of the lock that was about to be written.
class LockChanged : public Error {
 public:
  explicit LockChanged(const Location& location)
      : Error(Code::failure,
              fmt::format("{} was changed while this command ran", location.lock_name()),
              "run the command again") {}
};

/// Throws LockChanged unless the file is as the project read it. Unless the result is kept, the
/// file goes back to that.
std::unique_ptr<FileUpdate> save_lock(const Project& project, const Lock& lock, Reporter& reporter);

/// Writes these rows, in the order of `candidates`, and the base, and leaves the others as they
/// are. Throws LockChanged if one of them has changed. Unless the result is kept, the file goes
/// back to what it was.
std::unique_ptr<FileUpdate> save_rows(const Project& project, const std::vector<LockedRow>& rows,
                                      const std::vector<Candidate>& candidates, Reporter& reporter,
                                      const std::optional<LockedBase>& base = {});

}  // namespace provision
