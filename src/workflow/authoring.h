#pragma once

// The commands that write a manifest: init, add, remove and import.

#include "install/inventory.h"
#include "project/manifest_editor.h"
#include "workflow/pinning.h"

namespace provision {

/// An edit of one manifest. Nothing is written until `save`.
class Draft {
 public:
  struct Entry {
    /// "added", "replaced", "unchanged" or "removed".
    std::string action;
    std::string name;
    /// A pin's key, or a requirement's text.
    std::string detail;
    std::string sha256;
  };

  /// A manifest that does not exist starts from the template.
  Draft(Session& session, Location location);

  /// A link, a path, a repository or a requirement.
  void add(const std::string& item, const PinOptions& pinning, const ListingOptions& listing,
           const Pin& flags);
  void remove(const std::string& item, const std::optional<Key>& key);
  void import(const fs::path& file);
  /// Writes down what is installed in an environment.
  void capture(const Environment& environment);
  void save();

  const std::vector<Entry>& entries() const { return entries_; }
  /// What could not be carried over.
  const Strings& skipped() const { return skipped_; }

 private:
  void put(const Pin& pin);
  void share_triton();
  void put(const Requirement& requirement, const std::string& text);
  void put_editable(const fs::path& folder, const Strings& extras);
  void declare_row(const Key& key, bool host_torch);
  void capture_package(const Distribution& distribution, const Key& key);

  Session& session_;
  Location location_;
  FileLock turn_;
  std::optional<std::string> original_;
  ManifestEditor editor_;
  std::vector<Entry> entries_;
  Strings skipped_;
};

}  // namespace provision
