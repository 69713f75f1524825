#pragma once

// Adding, replacing and erasing pins in a manifest's text, however they are written.

#include "project/manifest.h"
#include "project/toml_edits.h"

namespace provision {

/// What putting something into a manifest did.
enum class Change { none, added, replaced };

/// Each pin replaces the source of its package's build with the same key or bytes, or else is
/// added. `root` and `manifest` are parsed from the text of `edits`.
std::vector<Change> put_pins(const std::vector<Pin>& pins, const Toml& root,
                             const Manifest& manifest, TomlEdits& edits);

/// The tables of one entry of `wheels`.
std::vector<const Toml*> builds_of(const Toml& package);

/// `doomed` is in step with the manifest's pins.
void erase_pins(const std::vector<bool>& doomed, const Toml& root, TomlEdits& edits);

}  // namespace provision
