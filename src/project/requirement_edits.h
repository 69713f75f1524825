#pragma once

// Changing one list of requirements, in a manifest or a pyproject.toml.

#include "project/pin_edits.h"

namespace provision {

struct WrittenRequirement {
  Requirement requirement;
  std::string text;
};

struct PutRequirements {
  /// One for each that was given.
  std::vector<Change> changes;
  /// The texts that replace nothing, for the caller to add.
  Strings added;
};

/// Each replaces a requirement on the same package with the same marker, if the list has one.
PutRequirements replace_requirements(const Toml& list,
                                     const std::vector<WrittenRequirement>& requirements,
                                     TomlEdits& edits);

/// Erases the requirements whose package `goes` says so of.
void erase_packages(const Toml& list, const std::function<bool(const std::string&)>& goes,
                    TomlEdits& edits);

}  // namespace provision
