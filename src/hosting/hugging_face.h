#pragma once

#include "hosting/listing_page.h"

namespace provision {

/// A repository on the Hugging Face Hub, or a folder or file in one.
struct HubPlace {
  Url site;
  /// "model", "dataset", "space", "kernel" or "bucket".
  std::string kind;
  std::string repository;
  std::string revision = "main";
  std::string path;
  bool is_file = false;
  /// For the requests that list it.
  bool impatient = false;

  /// Reads page and download links, and `hf://datasets/OWNER/REPO[@REVISION][/PATH]`.
  static std::optional<HubPlace> parse(const Url& url, const Credentials& credentials);

  /// A bucket has no revisions, and states no SHA256.
  bool is_bucket() const { return kind == "bucket"; }

  Url file_url() const;
  /// The same file as it is reached from here, through HF_ENDPOINT.
  Url endpoint_url(const Credentials& credentials) const;
  /// Replaces a branch by the commit that it is at now.
  void pin_revision(Http& http);
  /// Every file below `path`.
  IndexFiles list(Http& http) const;
  /// The same with lasting addresses. It pins the revision.
  IndexFiles list_at_commit(Http& http);
};

}  // namespace provision
