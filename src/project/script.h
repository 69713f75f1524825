#pragma once

#include "util/toml.h"

namespace provision {

/// The inline metadata of a Python script (PEP 723).
struct ScriptMetadata {
  /// The block's TOML.
  std::string text;
  /// In the shape of a pyproject.toml, with the script's own line numbers.
  Toml root;

  /// Nothing if it has no such block. Throws a usage error for one that cannot be read.
  static std::optional<ScriptMetadata> of(std::string_view source, const std::string& name);

  /// `[tool.provision]` as the text of a manifest.
  std::string manifest_text() const;
};

}  // namespace provision
