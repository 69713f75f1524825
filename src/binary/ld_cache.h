#pragma once

#include <map>

#include "util/environ.h"
#include "util/paths.h"
#include "util/root.h"
#include "util/text.h"

namespace provision {

/// Where the dynamic loader looks, apart from a library's own run paths.
struct SearchPaths {
  Strings library_path;
  /// ld.so.cache: the paths of each library name, for all machines.
  std::map<std::string, Strings> cache;
  Strings defaults;

  static SearchPaths of_this_machine(const std::string& machine) {
    return in({}, machine, variable("LD_LIBRARY_PATH"));
  }
  /// The paths are as the root's own loader has them.
  static SearchPaths in(const Root& root, const std::string& machine,
                        const std::string& library_path);
  /// The candidates that come after the run paths, in order.
  Strings system_candidates(const std::string& name) const;
  /// Whether a file of this name is on any of the paths.
  bool has_library(const std::string& name) const;
};

/// Reads the format that glibc has written since 2.2. What cannot be read counts as empty.
std::map<std::string, Strings> parse_ld_cache(std::string_view bytes);

/// The version of a root's glibc, by the symbols of that library; empty if it has none.
std::string glibc_in(const Root& root, const std::string& machine);

/// Whether the loader would open this file. It passes over what is closed to this user.
bool is_loadable(const fs::path& path);

}  // namespace provision
