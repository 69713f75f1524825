#pragma once

// What the variables and files of pip and uv say. A file that is there and cannot be read is an
// error, since it may name a private index.

#include "util/paths.h"
#include "util/text.h"

namespace provision {

/// The mirror of PyPI; empty if none is named.
std::string configured_main_index();

struct ConfiguredIndex {
  std::string address;
  /// The file or variable.
  std::string place;
  /// What uv calls it, if anything.
  std::string name;
  /// Set if uv asks it only for these packages.
  std::optional<Strings> only_for;
};

/// The further indexes that pip, uv, Poetry or PDM would ask in this folder.
std::vector<ConfiguredIndex> configured_extra_indexes(const fs::path& folder);

/// Whether pip may install into an externally managed Python.
bool pip_may_break_system_packages();

}  // namespace provision
