#pragma once

#include <string>
#include <vector>

#include "util/environ.h"
#include "util/paths.h"

namespace provision {

/// The files and variables among which programs run: this machine's, or those of an image that
/// lies unpacked on it. A file of an image has two paths. It is read here by the one from outside,
/// and scripts and variables name it by the one from inside.
class Root {
 public:
  /// This machine.
  Root() = default;
  /// No link in `folder` may lead out of it, and no link may lead to it.
  Root(const fs::path& folder, Variables variables)
      : mounts_{{folder, "/"}}, variables_(std::move(variables)) {}

  bool is_image() const { return !mounts_.empty(); }
  /// Has the image hold this folder too, at `place`.
  void mount(const fs::path& folder, const fs::path& place);

  /// Each takes a path of either kind.
  fs::path outside(const fs::path& path) const;
  fs::path inside(const fs::path& path) const;
  /// A text that names files, with their paths from inside.
  std::string told_from_inside(std::string text) const;

  Variables variables() const { return is_image() ? variables_ : all_variables(); }
  std::string variable(const std::string& name) const;
  /// From outside; empty if there is none on that PATH.
  fs::path find_program(const std::string& name, const std::string& path) const;

 private:
  struct Mount {
    fs::path folder;
    fs::path place;
  };

  /// The image's top comes last.
  std::vector<Mount> mounts_;
  Variables variables_;
};

}  // namespace provision
