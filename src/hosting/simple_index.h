#pragma once

#include <memory>

#include "hosting/index_page.h"
#include "net/http.h"
#include "spec/origin.h"

namespace provision {

/// The named indexes, with each page fetched at most once. Unlike the listings of sources, no
/// page is kept between runs: a lock must see the index as it is. Thread-safe.
class Indexes {
 public:
  Indexes(Http& http, std::map<std::string, Lazy<Url>> urls)
      : http_(http), urls_(std::move(urls)) {}

  Url url_of(const IndexRef& index) const;
  /// Empty if the index does not have the package.
  const IndexFiles& files(const IndexRef& index, const std::string& package) {
    return page_of(index, package).files;
  }
  bool is_quarantined(const IndexRef& index, const std::string& package) {
    return page_of(index, package).is_quarantined;
  }

 private:
  struct Page {
    std::mutex mutex;
    bool is_read = false;
    IndexFiles files;
    bool is_quarantined = false;
  };

  const Page& page_of(const IndexRef& index, const std::string& package);

  Http& http_;
  std::map<std::string, Lazy<Url>> urls_;
  std::mutex mutex_;
  std::map<std::string, Page> pages_;
};

}  // namespace provision
