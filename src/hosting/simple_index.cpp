#include "hosting/simple_index.h"

#include "hosting/listing_page.h"

namespace provision {

Url Indexes::url_of(const IndexRef& index) const {
  const auto found = urls_.find(index.name);
  if (found == urls_.end()) {
    throw Error(
        Code::usage, fmt::format("the address of the index `{}` is not known", index.str()),
        fmt::format("add [index.{0}] to the manifest, or pass --index {0}=URL", index.str()));
  }
  return found->second.get() / (index.folder.empty() ? "" : index.folder + "/");
}

const Indexes::Page& Indexes::page_of(const IndexRef& index, const std::string& package) {
  std::unique_lock all(mutex_);
  Page& page = pages_[fmt::format("{} {}", index.str(), package)];
  all.unlock();
  const std::lock_guard guard(page.mutex);
  if (page.is_read) return page;
  const Request request{url_of(index) / (package + "/")};
  const Response response = ask_for_page(http_, request);
  // PyTorch's index is a bucket that may not be listed, where what is absent is forbidden.
  const bool absent = response.status == 404 || (response.status == 403 && index.is_pytorch());
  if (!absent && !response.ok())
    throw response.failure(request.url, http_.credentials(), index.name);
  if (!absent) {
    page.files = parse_index_page(response.body, response.url);
    page.is_quarantined = says_quarantined(response.body, response.url);
  }
  page.is_read = true;
  return page;
}

}  // namespace provision
