#pragma once

// Adding whole tables to a manifest. What it has already stays as it is.

#include "project/manifest_editor.h"

namespace provision {

struct NewSource {
  std::string name;
  std::string url;
  std::string kind;
};

/// These two add to `skipped` what the manifest has in another form.
void add_indexes(const std::vector<IndexSpec>& indexes, ManifestEditor& editor, Strings& skipped);
void add_variables(Variables variables, ManifestEditor& editor, Strings& skipped);
void add_sources(const std::vector<NewSource>& sources, ManifestEditor& editor);
/// Returns those that were new.
std::vector<DeclaredRow> add_rows(const std::vector<DeclaredRow>& rows, ManifestEditor& editor);

}  // namespace provision
