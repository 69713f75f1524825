#pragma once

#include "oci/unpacked_base.h"
#include "session/probe.h"
#include "solve/uv.h"

namespace provision {

/// What an environment finds in a base image. It is all read from files.
struct ImageSystem {
  Root root;
  std::string platform;
  std::string glibc;
  /// Those on its PATH that have a whole standard library, in that order.
  std::vector<Python> pythons;

  /// Throws a conflict if it has no glibc.
  static ImageSystem of(const UnpackedBase& base, const BaseContents& contents,
                        const std::string& platform, const Cache& cache);

  /// With what `--gpu`, `--driver` and `--host` say. This machine's own GPUs do not count.
  Host host(Session& session) const;
  /// The first Python that has a torch.
  std::optional<BaseImage> with_torch() const;
  /// Where a path ends up once the base's links are followed.
  fs::path resolved(const fs::path& path) const {
    return root.inside(real_path(root.outside(path)));
  }

  /// The Python at `executable`, to be started by the image's own loader with the image's own
  /// libraries. It can see only the cache, and none of this process's variables.
  Python python_at(const fs::path& executable, const PythonVersion& version,
                   const Cache& cache) const;
};

/// A Python that an image gets because its base has none for the row.
struct AddedPython {
  Python python;
  /// It is mounted in the system's root.
  fs::path folder;

  /// With `bytecode`, its standard library is compiled.
  static AddedPython to(ImageSystem& system, const PythonVersion& version, bool bytecode,
                        Session& session, Uv& uv);
};

}  // namespace provision
