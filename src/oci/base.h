#pragma once

#include "oci/layer.h"
#include "oci/registry.h"

namespace provision {

/// One platform's image.
struct BaseContents {
  /// Of its own manifest.
  std::string digest;
  Json config;
  /// With OCI's media types, also where the manifest has Docker's.
  std::vector<LayerName> layers;

  Variables variables() const;
};

/// An image to build on, in a registry or a folder. All that is read of it is held to its digest.
class Base {
 public:
  /// A relative folder is below `folder`. `insecure` is as for a Registry.
  Base(ImageName name, const fs::path& folder, Strings insecure, Http& http, Store& store,
       Cache& cache);

  const ImageName& name() const { return name_; }

  /// The digest that its name stands for now.
  std::string current_digest();
  /// Throws a conflict if the image of that digest is not for this platform.
  BaseContents contents(const std::string& digest, const std::string& platform);
  /// A layer in the cache. Thread-safe.
  fs::path fetch(const Descriptor& layer);

 private:
  enum class Document { manifest, config };

  std::string tagged_in_folder() const;
  Response get_manifest(const std::string& reference);
  Json read(const Descriptor& wanted, Document kind);
  BaseContents read_contents(const std::string& digest, const std::string& platform);
  Error explained(const Error& error) const;

  ImageName name_;
  /// It has one of these two.
  fs::path folder_;
  std::optional<Registry> registry_;
  Store& store_;
  Cache& cache_;
};

}  // namespace provision
