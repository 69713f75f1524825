#pragma once

#include "project/manifest.h"
#include "util/toml.h"

namespace provision {

/// Changes a manifest's text and nothing else: comments, order and line endings stay.
class ManifestEditor {
 public:
  /// Throws unless `bytes` are a valid manifest.
  ManifestEditor(std::string_view bytes, std::string name);

  enum class Change { none, added, replaced };

  /// Replaces the source of the package's build with the same key or bytes, or else adds one.
  Change put_pin(const Pin& pin);
  /// Replaces a requirement on the same package with the same marker, or else adds one.
  Change put_requirement(const Requirement& requirement, const std::string& text);
  /// Adds to a top-level list, such as `editable`.
  void add_to_list(const std::string& key, const std::string& value);
  void append_block(const std::string& block);
  /// Removes a package's pins (all, or those with `key`) and requirements. Returns how many.
  size_t remove(const std::string& package, const std::optional<Key>& key = std::nullopt);

  /// Throws if the edits have made it invalid.
  Manifest manifest() const { return Manifest::parse(text_, name_); }
  /// Checks the result, then replaces the file in one step.
  void save(const fs::path& path) const;
  std::string bytes() const;

 private:
  Toml root() const { return parse_toml(text_, name_); }
  size_t line_start(size_t at) const;
  size_t line_end(size_t at) const;
  void add_pin(const Pin& pin);
  void replace_pin(size_t index, const Pin& pin);
  void erase_pin(size_t index);
  void insert_item(const Toml& array, const std::string& item);
  void erase_item(size_t begin, size_t end);
  size_t erase_from_list(const std::function<Toml(const Toml&)>& list, const std::string& package);

  std::string text_;
  std::string name_;
  bool crlf_;
  bool bom_;
};

/// The commented manifest that `provision init` starts from.
std::string manifest_template(const std::string& schema);

}  // namespace provision
