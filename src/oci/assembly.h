#pragma once

#include "oci/base.h"
#include "oci/image_sink.h"

namespace provision {

struct Assembled {
  struct Part {
    Descriptor blob;
    Strings packages;
  };

  std::string digest;
  /// With those of the base.
  std::vector<Part> layers;
  /// Of the blobs that the sink did not have.
  uint64_t sent_bytes = 0;
};

/// A base with layers on top of it.
struct Assembly {
  Base& base;
  const BaseContents& contents;
  std::vector<Layer> layers;
  /// The configuration's `config`.
  Json settings;

  /// Sends the blobs that are missing, several at once, and then the manifest. The cache remembers
  /// each layer's digests, so one that the sink has is not made again.
  Assembled write(ImageSink& sink, Store& store, Cache& cache, unsigned threads);
};

}  // namespace provision
