#pragma once

#include "resolve/lock_services.h"

namespace provision {

/// Locks rows that a project might get, to see whether it could. It says and keeps nothing.
class TrialLocks {
 public:
  TrialLocks(const Project& project, LockServices services);

  struct Outcome {
    LockedRow row;
    std::optional<Error> failure;

    bool is_conflict() const { return failure && failure->code() == Code::incompatible; }
  };
  /// With the project's requirements.
  Outcome lock(Row row);

  /// False only if the index that it would come from is known not to have it.
  bool may_be_on_index(const std::string& name);
  void leave_out_pytorch_index() { without_pytorch_index_ = true; }

 private:
  const Project& project_;
  Reporter silent_;
  LockServices services_;
  bool without_pytorch_index_ = false;
};

}  // namespace provision
