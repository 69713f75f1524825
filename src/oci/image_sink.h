#pragma once

#include <memory>

#include "net/http.h"
#include "oci/descriptor.h"
#include "spec/image_name.h"
#include "store/cache.h"

namespace provision {

using BlobBytes = std::shared_ptr<const ByteReader>;

/// Where an image goes. Its name means what it meant before until `finish` has succeeded.
class ImageSink {
 public:
  virtual ~ImageSink() = default;

  /// Whether it has the blob now, having taken it from another repository if it can. `origin` is
  /// the image that the blob is known to be in, or null. Thread-safe, as is `put`.
  virtual bool obtain(const Descriptor& blob, const ImageName* origin) = 0;
  virtual void put(const Descriptor& blob, const BlobBytes& bytes) = 0;
  virtual void finish(const Json& manifest, const std::string& bytes) = 0;
};

struct PushOptions {
  Strings insecure;
  /// Other repositories of the registry, which may have some of the layers.
  Strings mount_from;
  /// Zero sends each blob in one request, which is the only way that works everywhere.
  uint64_t chunk_size = 0;
};

// Each throws at once if it can tell that the image would not be taken.

std::unique_ptr<ImageSink> registry_sink(const ImageName& name, const PushOptions& options,
                                         Http& http, Cache& cache);
/// An OCI layout, which keeps its other images.
std::unique_ptr<ImageSink> folder_sink(const fs::path& folder, const std::string& tag,
                                       Reporter& reporter);
/// The same in a tar, with what `docker load` needs to call it `name`.
std::unique_ptr<ImageSink> archive_sink(const fs::path& file, const ImageName& name);

}  // namespace provision
