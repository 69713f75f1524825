#include "net/remote_file.h"

namespace provision {
namespace {

/// Enough for the directory and metadata of most wheels in one request.
constexpr uint64_t block_size = 72U << 10U;

}  // namespace

uint64_t remote_size(Http& http, Request request) {
  if (request.url.is_file()) return File::open_read(request.url.local_path()).size();
  request.method = "HEAD";
  if (const Response head = http.send(request); head.ok()) {
    if (const uint64_t size = to_number(head.header("content-length")).value_or(0); size > 0)
      return size;
  }
  request.method = "GET";
  request.range = "0-0";
  const Response response = http.require(request);
  if (const auto range = response.content_range()) return range->total;
  return response.status == 200 ? to_number(response.header("content-length")).value_or(0) : 0;
}

std::optional<RemoteFile> RemoteFile::open(Http& http, const Request& request,
                                           uint64_t known_size) {
  if (!request.url.is_served()) return std::nullopt;
  const RemoteFile file(http, request, known_size != 0 ? known_size : remote_size(http, request));
  if (file.size_ == 0 || !file.fetch(file.size_ - std::min(file.size_, block_size), file.size_))
    return std::nullopt;
  return file;
}

bool RemoteFile::fetch(uint64_t first, uint64_t end) const {
  Request request = request_;
  request.range = fmt::format("{}-{}", first, end - 1);
  Response response = http_->send(request);
  if (response.status == 416) response = http_->send(request);
  if (!response.ok() && response.status != 416 && response.status != 206)
    throw response.failure(request.url, http_->credentials());
  const auto range = response.content_range();
  if (response.status != 206 || !range || range->first != first || range->total != size_ ||
      response.body.size() != end - first)
    return false;
  blocks_.emplace_back(first, std::move(response.body));
  return true;
}

void RemoteFile::read_at(uint64_t offset, char* buffer, size_t length) const {
  const auto from_blocks = [&] {
    return std::ranges::any_of(blocks_, [&](const auto& block) {
      const auto& [first, bytes] = block;
      return offset >= first && offset + length <= first + bytes.size() &&
             bytes.copy(buffer, length, offset - first) == length;
    });
  };
  if (length == 0 || from_blocks()) return;
  if (offset + length > size_ ||
      !fetch(offset, std::min(size_, offset + std::max<uint64_t>(length, block_size))) ||
      !from_blocks()) {
    throw Error(
        Code::network,
        fmt::format("{} did not send the byte range that was asked for", request_.url.shown()),
        "try again, or use a mirror");
  }
}

}  // namespace provision
