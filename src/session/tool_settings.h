#pragma once

// What the variables and files of pip and uv say. A file that is there and cannot be read is an
// error, since it may name a private index.

#include "util/paths.h"
#include "util/text.h"

namespace provision {

struct ConfiguredIndex {
  std::string address;
  /// The file or variable.
  std::string place;
  /// What uv calls it, if anything.
  std::string name;
  /// Set if uv asks it only for these packages.
  std::optional<Strings> only_for;
  /// It is one page or folder, as for `--find-links`.
  bool is_links = false;
};

/// What uv and pip take for PyPI, where they are told of another. The first is provision's too.
std::vector<ConfiguredIndex> configured_main_indexes();

/// The further indexes that pip, uv, Poetry or PDM would ask in this folder, or in the environment
/// `prefix` if that is not empty.
std::vector<ConfiguredIndex> configured_extra_indexes(const fs::path& folder,
                                                      const fs::path& prefix);

/// Whether pip may install into an externally managed Python.
bool pip_may_break_system_packages();

}  // namespace provision
