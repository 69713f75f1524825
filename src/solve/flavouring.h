#pragma once

#include "solve/lock_request.h"

namespace provision {

/// Turns the plain names of GPU libraries that a manifest requires into their flavours.
class Flavouring {
 public:
  /// The request must outlive this object.
  Flavouring(const LockRequest& request, const Manifest& manifest, const LockServices& services,
             const Strings& as_written);

  bool empty() const { return plain_.empty(); }
  /// The first of them that has no build for a major version of CUDA or ROCm; null if all have one.
  const GpuLibrary* lacking(const Backend& major) const;
  /// The CUDA majors that it has builds for.
  Backends majors_of(const GpuLibrary& library) const;
  Strings names() const;

  /// Has those that can count on torch's copies of NVIDIA's libraries do so, or no longer. Returns
  /// whether there are any.
  bool share_with_torch(bool shares);
  /// One that the solver has taken a pre-release of, in order to meet the bound of its flavour.
  std::string taken_too_early(const LockedRow& row) const;

  /// With no backend, they are all left out.
  LockRequest request_for(const Backend& backend) const;
  /// As `LockedRow::flavours` has them.
  std::map<std::string, std::string> flavours_for(const Backend& backend) const;

 private:
  struct Plain {
    const GpuLibrary* library = nullptr;
    /// Those of its source that the manifest allows.
    std::vector<ListedBuild> builds;
  };

  bool is_served(Plain& plain, const Requirement& asked, const Manifest& manifest,
                 const LockServices& services) const;
  /// For ROCm or XPU, that for the CPU if it has none of its own.
  Requirements flavour_of(const Plain& plain, const Backend& backend) const;
  Requirements own_flavour_of(const Plain& plain, const Backend& backend) const;
  Requirements flavoured(const Requirements& roots, const Backend& backend) const;

  const LockRequest& request_;
  MarkerValues markers_;
  std::map<std::string, Plain> plain_;
  bool shares_with_torch_ = false;
};

/// What a row is asked for by name, in any group, where that applies to it.
Requirements roots_of(const LockRequest& request);

}  // namespace provision
