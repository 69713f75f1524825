#pragma once

#include "spec/url.h"
#include "util/text.h"

namespace provision {

/// One file that an index, a page or a repository lists.
struct IndexFile {
  std::string name;
  Url url;
  /// Empty or zero where the index does not say.
  std::string sha256;
  uint64_t size = 0;
  std::string requires_python;
  std::string upload_time;
  /// The reason, which may be empty, if it is yanked.
  std::optional<std::string> yanked;
  bool has_metadata = false;
  /// Of the metadata file, if the index says.
  std::string metadata_sha256;
};

using IndexFiles = std::vector<IndexFile>;

/// Collects the files of one page, and throws once they are too many to be meant.
class PageFiles {
 public:
  explicit PageFiles(const Url& page) : page_(page) {}
  void add(IndexFile file);
  IndexFiles take() { return std::move(files_); }

 private:
  const Url& page_;
  IndexFiles files_;
  size_t bytes_ = 0;
};

/// The file that a link on `page` leads to, from `base`. A page on the network may not send
/// provision to a local file.
std::optional<IndexFile> linked_file(const Url& base, const std::string& link, const Url& page);

/// Reads a project page in HTML (PEP 503) or JSON (PEP 691).
IndexFiles parse_index_page(std::string_view body, const Url& page);
/// Whether such a page says that its project is unsafe (PEP 792).
bool says_quarantined(std::string_view body, const Url& page);

}  // namespace provision
