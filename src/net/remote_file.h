#pragma once

#include "net/http.h"

namespace provision {

/// Reads small parts of a file on a server, such as a wheel's METADATA, by Range. For one thread.
class RemoteFile final : public ByteReader {
 public:
  /// Nothing if the server does not honour ranges. Throws if the file cannot be had at all.
  static std::optional<RemoteFile> open(Http& http, const Request& request,
                                        uint64_t known_size = 0);

  uint64_t size() const override { return size_; }
  void read_at(uint64_t offset, char* buffer, size_t length) const override;

 private:
  RemoteFile(Http& http, Request request, uint64_t size)
      : http_(&http), request_(std::move(request)), size_(size) {}
  bool fetch(uint64_t first, uint64_t end) const;

  Http* http_;
  Request request_;
  uint64_t size_;
  mutable std::vector<std::pair<uint64_t, std::string>> blocks_;
};

/// The size of a file without its body. Zero if the server does not say.
uint64_t remote_size(Http& http, Request request);

}  // namespace provision
